import { describe, expect, test } from "vitest";
import { PYTHON, pytestProject, runPytest } from "../python/support.ts";
import { upstream, writeFiles } from "../support/setting.ts";
import { readRecordings } from "../support/state.ts";
import { runVitest, SEVERAL_RUNS_MS, vitestProject } from "../support/vitest-project.ts";

const input = (instructions) =>
  JSON.stringify([
    { role: "system", content: instructions },
    { role: "user", content: "Hi" },
  ]);

const changesIn = (dir) => readRecordings(`${dir}/recordings`).map(({ accepted }) => accepted?.changed);

describe("with no key and no upstream", { timeout: SEVERAL_RUNS_MS }, () => {
  test("RESPOOL_MODE=accept keeps a Vitest test's answer, and removes its old recording", async () => {
    const files = (instructions) => ({
      "a.test.js": `test("greets", async () => expect(await ask(${input(instructions)})).toBe("Answer 1"));`,
    });
    const dir = vitestProject(files("Be breif."));
    expect((await runVitest(dir, { upstream: await upstream() })).code).toBe(0);
    writeFiles(dir, files("Be brief."));
    const { code, output } = await runVitest(dir, { env: { RESPOOL_MODE: "accept" } });
    expect(output).toContain("1 accepted");
    expect(code).toBe(0);
    expect(changesIn(dir)).toEqual([["instructions"]]);
  });

  test.skipIf(!PYTHON)("so it does for pytest under respool run", async () => {
    const files = (instructions) => ({
      "test_a.py": `from client import ask\ndef test_greets():\n    assert ask(${input(instructions)}) == "Answer 1"\n`,
    });
    const dir = pytestProject(files("Be breif."));
    expect((await runPytest(dir, { upstream: await upstream() })).code).toBe(0);
    writeFiles(dir, files("Be very brief."));
    const { code, output } = await runPytest(dir, { env: { RESPOOL_MODE: "accept" } });
    expect(output).toContain("1 accepted");
    expect(code).toBe(0);
    expect(changesIn(dir)).toEqual([["instructions"]]);
  });
});
