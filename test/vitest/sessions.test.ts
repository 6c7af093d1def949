import { expect, test } from "vitest";
import { sessionFolder } from "../../src/store/names.ts";
import { capture, childEnvironment } from "../../src/vitest/index.ts";
import { placeTasks } from "../../src/vitest/worker/sessions.ts";

const it = (name) => ({ type: "test", name });
const suite = (name, ...tasks) => ({ type: "suite", name, tasks });
const sessionsOf = (...tasks) =>
  placeTasks(suite("", ...tasks), "a.test.ts")
    .filter(({ task }) => task.type === "test")
    .map(({ session }) => session);

test("equal titles are numbered in the order of their declaration", () => {
  expect(sessionsOf(it("x"), it("x (2)"), it("x"), suite("s", it("y")), it("s/y"), it("(hooks)"))).toEqual([
    "a.test.ts/x",
    "a.test.ts/x (2)",
    "a.test.ts/x (3)",
    "a.test.ts/s/y",
    "a.test.ts/s/y (2)",
    "a.test.ts/(hooks) (2)",
  ]);
});

test("awkward titles get short, distinct folders inside the recordings folder", () => {
  const long = "word ".repeat(1000);
  const titles = [
    "",
    "..",
    "../../up",
    "Case",
    "case",
    "con",
    "日本語",
    "中文",
    "a\nb",
    `${long}1`,
    `${long}2`,
  ];
  const sessions = sessionsOf(...titles.map(it));
  const folders = sessions.map(sessionFolder);
  expect(new Set(folders.map((folder) => folder.toLowerCase())).size).toBe(titles.length);
  for (const folder of folders) expect(folder).toMatch(/^a\.test\.ts[\w/~-]{1,115}$/);
  for (const session of sessions) expect(session.length).toBeLessThan(400);
});

test("without the plugin, the helpers say how to add it", async () => {
  await expect(capture()).rejects.toThrow('Add respool() from "respool/vitest-plugin"');
  expect(childEnvironment).toThrow("childEnvironment() needs a test that runs under respool");
});
