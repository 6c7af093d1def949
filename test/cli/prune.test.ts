import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { vitestFilterIn } from "../../src/upkeep/prune/pool.ts";
import { respool } from "../support/cli.ts";
import { everythingIn, filesIn, proxy, temporaryDir, upstream, writeFiles } from "../support/setting.ts";
import { sessionsIn } from "../support/vitest-project.ts";

const APP = `
  console.log("the app's own output");
  for (const input of process.argv.slice(2)) {
    if (input === "exit") process.exit(3);
    const headers = { "content-type": "application/json" };
    await fetch(process.env.OPENAI_BASE_URL + "/responses", { method: "POST", headers, body: JSON.stringify({ model: "m", input }) });
  }`;

async function recorded() {
  const cwd = temporaryDir();
  const dir = join(cwd, "recordings");
  const api = await upstream();
  writeFiles(cwd, { "app.mjs": APP });
  const pass = async (session, ...inputs) => {
    const running = await proxy({ dir, upstream: api.url, session });
    for (const input of inputs) await running.post({ model: "m", input });
    await running.close();
  };
  const prune = (...args) => respool(["prune", ...args], { cwd, env: { RESPOOL_UPSTREAM: api.url } });
  const edit = (session, change) => {
    const file = `${session}/session.json`;
    writeFiles(dir, { [file]: change(readFileSync(join(dir, file), "utf8")) });
  };
  return { cwd, dir, api, pass, prune, edit };
}

test("prune lists what session.json marks obsolete, however it was saved, and deletes it only on --yes", async () => {
  const { dir, pass, prune, edit } = await recorded();
  await pass("chat", "one", "two", "three");
  await pass("chat", "one", "two");
  await pass("default", "pooled");
  edit("chat", (text) => `\ufeff${text.replaceAll("\n", "\r\n\r\n")}`);
  const before = everythingIn(dir);

  const listing = await prune();
  expect(listing.stdout).toMatch(
    /^Session "chat": .*\n {2}recordings\/chat\/three\.\w+\.json\n1 recording .* Add --yes/,
  );
  expect(everythingIn(dir)).toBe(before);

  expect(await prune("--yes")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Deleted 1 recording"),
  });
  expect(sessionsIn(dir)).toEqual({ chat: ["one", "two"], default: ["pooled"] });
  expect(everythingIn(join(dir, "chat"))).not.toContain("three");
});

test("a damaged, mismerged or misplaced session.json costs no file", async () => {
  const { cwd, dir, pass, prune, edit } = await recorded();
  const withFields = (fields) => (text) =>
    JSON.stringify({ ...JSON.parse(text), ...fields(JSON.parse(text)) });
  for (const session of ["conflict", "merged", "copied", "deep/gone", "notes"]) await pass(session, "one");
  edit("conflict", (text) => `<<<<<<< HEAD\n${text}`);
  edit(
    "merged",
    withFields(({ used }) => ({ obsolete: [...used, "../../app.mjs"] })),
  );
  edit(
    "copied",
    withFields(() => ({ test: { file: "../a.test.js", config: "../vitest.config.js" } })),
  );
  for (const session of ["deep/gone", "notes"])
    edit(
      session,
      withFields(() => ({ test: { file: "../a.test.js", config: "../app.mjs" } })),
    );
  writeFiles(dir, { "notes/README.md": "mine" });

  const { code, stderr } = await prune("--yes");
  expect(code).toBe(1);
  expect(stderr).toContain("recordings/conflict/session.json");
  expect(filesIn(dir).filter((file) => file.startsWith("notes/"))).toEqual(["notes/README.md"]);
  expect(filesIn(dir).filter((file) => !file.endsWith("transcript.md"))).toHaveLength(7);
  expect([existsSync(join(dir, "deep")), existsSync(join(cwd, "app.mjs"))]).toEqual([false, true]);
});

test("with a command, prune takes from the pool what one passing strict run left unused", async () => {
  const { dir, api, pass, prune } = await recorded();
  await pass("default", "one", "two", "two", "three");
  await pass("other", "three");
  const app = (...inputs) => prune("--yes", "--json", "--", process.execPath, "app.mjs", ...inputs);
  const before = everythingIn(dir);

  const refusals = await Promise.all([app("one", "exit"), app("one", "unrecorded"), app()]);
  expect(refusals.map(({ code }) => code)).toEqual([1, 1, 1]);
  expect(
    refusals.map(({ stderr }) => stderr.match(/Nothing was pruned: the command (\w+ \w+ \w+)/)?.[1]),
  ).toEqual(["exited with code", "had a miss", "replayed nothing from"]);
  expect(everythingIn(dir)).toBe(before);

  const { stdout, stderr } = await app("one", "two");
  expect(JSON.parse(stdout)).toEqual({
    deleted: true,
    sessions: [
      {
        session: "default",
        reason: "unused",
        files: [
          expect.stringMatching(/default\/three\./),
          expect.stringMatching(/default\/two\.\w+\.2\.json/),
        ],
      },
    ],
    problems: [],
  });
  expect(stderr).toContain("the app's own output");
  expect(sessionsIn(dir)).toEqual({ default: ["one", "two"], other: ["three"] });
  expect(api.requests).toHaveLength(5);
});

test.each([
  ["npx vitest run -t refund", "-t"],
  ["vitest run --shard=1/2", "--shard=1/2"],
  ["pnpm vitest run refunds", "refunds"],
  ["node node_modules/vitest/vitest.mjs --run refunds", "refunds"],
  ["vitest run --silent a.test.ts", "a.test.ts"],
  ["npx vitest run --config vitest.eval.config.ts --pool threads", undefined],
  ["node app.js -t 3", undefined],
])("the filter in %s is %s", (command, filter) => {
  expect(vitestFilterIn(command.split(" "))).toBe(filter);
});
