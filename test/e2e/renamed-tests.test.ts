import { renameSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PYTHON, pytestProject, runPytest } from "../python/support.ts";
import { upstream, writeFiles } from "../support/setting.ts";
import { runVitest, SEVERAL_RUNS_MS, sessionsIn, vitestProject } from "../support/vitest-project.ts";

const sessionsOf = (dir) => Object.keys(sessionsIn(join(dir, "recordings"))).sort();

test("under Vitest, recordings follow a renamed suite, its hooks and a moved test", {
  timeout: SEVERAL_RUNS_MS,
}, async () => {
  const chat = (title, last) =>
    `test("${title}", async () => { await ask(await ask("Hello") + "${last}"); });`;
  const suite = (title) =>
    `describe("${title}", () => { beforeAll(() => ask("Hook")); ${chat("Stays", 1)} });`;
  const dir = vitestProject(
    {
      "a.test.js": suite("Old") + chat("Moves", 2),
      "c.test.js": 'await ask("Loading"); test("silent", () => {});',
    },
    { fileParallelism: false },
  );
  const api = await upstream(({ number }) => `Answer ${number}`);
  await runVitest(dir, { upstream: api });

  writeFiles(dir, { "a.test.js": suite("New"), "b.test.js": chat("Moves", 2) });
  renameSync(join(dir, "c.test.js"), join(dir, "d.test.js"));
  const { output } = await runVitest(dir, { upstream: api });
  expect(output).toContain("6 replayed, 0 recorded");
  expect(output).not.toContain("obsolete");
  expect(sessionsOf(dir)).toEqual([
    "a.test.js/New/(hooks)",
    "a.test.js/New/Stays",
    "b.test.js/Moves",
    "d.test.js/(module)",
  ]);
});

test.skipIf(!PYTHON)(
  "under pytest, recordings follow a renamed file, with its fixtures",
  { timeout: SEVERAL_RUNS_MS },
  async () => {
    const dir = pytestProject({
      "test_a.py": `
import pytest
from client import ask

@pytest.fixture(scope="module")
def shop():
    yield ask("Open")
    ask("Close")

@pytest.mark.parametrize("order", ["1", "2"])
def test_refund(shop, order):
    ask(ask("Hello") + order)
`,
    });
    const api = await upstream(({ number }) => `Answer ${number}`);
    await runPytest(dir, { upstream: api });
    const before = sessionsOf(dir);

    renameSync(join(dir, "test_a.py"), join(dir, "test_b.py"));
    expect((await runPytest(dir, { upstream: api })).output).toContain("6 replayed, 0 recorded");
    expect(sessionsOf(dir)).toEqual(before.map((name) => name.replace("test_a", "test_b")));
  },
);
