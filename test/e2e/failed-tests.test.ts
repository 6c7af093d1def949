import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { echo, PYTHON, pytestProject, runPytest } from "../python/support.ts";
import { respool } from "../support/cli.ts";
import { upstream } from "../support/setting.ts";
import { runVitest, SEVERAL_RUNS_MS, vitestProject } from "../support/vitest-project.ts";

const transcriptOf = (dir, folder) => readFileSync(join(dir, folder, "transcript.md"), "utf8");
const folderIn = (failure) => /The calls of session ".*" are in (\S+)/.exec(failure)?.[1];

test("a Vitest test that fails at its first recording has a transcript, and names its session", {
  timeout: SEVERAL_RUNS_MS,
}, async () => {
  const dir = vitestProject({
    "a.test.js": 'test("greets", async () => expect(await ask("hi")).toBe("no"));',
  });
  const { tests, output } = await runVitest(dir, { upstream: await upstream(echo) });
  expect(output).toContain('session "a.test.js/greets"');
  expect(transcriptOf(dir, folderIn(tests.greets.failure))).toContain("You said hi");
  expect((await respool(["check"], { cwd: dir })).code).toBe(0);
});

test.skipIf(!PYTHON)(
  "under pytest too, and a subtest's report is not the test's end",
  { timeout: SEVERAL_RUNS_MS },
  async () => {
    const dir = pytestProject({
      "test_a.py": `
import unittest
from client import ask
from respool import stub

def test_greets():
    assert ask("hi") == "no"

def test_stub_after_subtest(subtests):
    stub({"text": "stubbed"})
    with subtests.test():
        pass
    assert ask("one") == "stubbed"

class TestCase(unittest.TestCase):
    def test_stub_after_subtest(self):
        stub({"text": "stubbed"})
        with self.subTest():
            pass
        assert ask("two") == "stubbed"

def test_unused_stub(subtests):
    stub({"text": "never asked for"})
    with subtests.test():
        pass
`,
    });
    const { output } = await runPytest(dir, { upstream: await upstream(echo), args: ["-rA"] });
    expect(output).toContain('session "test_a.py/test_greets"');
    expect(transcriptOf(dir, folderIn(output))).toContain("You said hi");
    expect(output.match(/^(SUB)?(PASSED|FAILED|ERROR)\S* test_a\S+/gm)).toEqual([
      "PASSED test_a.py::test_stub_after_subtest",
      "PASSED test_a.py::TestCase::test_stub_after_subtest",
      "FAILED test_a.py::test_greets",
      "FAILED test_a.py::test_unused_stub",
    ]);
  },
);
