import { describe, expect, test } from "vitest";
import { runBehind } from "../support/runner.ts";
import { SEVERAL_RUNS_MS } from "../support/vitest-project.ts";
import { PYTHON, pytestProject, runPytest } from "./support.ts";

describe.skipIf(!PYTHON)("stub in Python (needs RESPOOL_PYTHON)", { timeout: SEVERAL_RUNS_MS }, () => {
  test("it answers its own test, refuses bad input, and fails the test when unused", async () => {
    const dir = pytestProject({
      "test_a.py": `
import math, pytest
from client import ask
from respool import RespoolError, stub

@pytest.fixture
def greeting():
    stub({"text": "Hello"}, when="Hi", times=math.inf)

def test_used(greeting):
    stub({"json": {"ok": None}})
    stub({"error": {"status": 400, "message": "Too long"}})
    assert [ask("Hi"), ask("Other"), ask("Hi")] == ["Hello", '{"ok":null}', "Hello"]
    with pytest.raises(RuntimeError, match="Too long"):
        ask("Other")

def test_bad_input():
    with pytest.raises(RespoolError, match="unknown key"):
        stub({"txt": "a"})
    with pytest.raises(RespoolError, match="must be text"):
        stub({"text": "a"}, when=lambda request: True)
    with pytest.raises(RespoolError, match="JSON"):
        stub({"json": {1, 2}})

def test_a_skip_does_not_fail_for_its_stub(greeting):
    pytest.skip()

def test_unused():
    stub({"text": "Never"})
`,
    });
    const { output, code } = await runPytest(dir);
    expect(output).toMatch(/FAILED test_a.py::test_unused/);
    expect(output).toContain("went unused");
    expect(output).toContain("1 failed, 2 passed, 1 skipped in");
    expect(code).toBe(1);
  });

  test("a script under respool run needs no pytest", async () => {
    const dir = pytestProject({
      "app.py":
        'from client import ask\nfrom respool import stub\nstub({"text": "Written"})\nprint(ask("Hi"))\n',
    });
    expect(await runBehind(dir, [PYTHON, "app.py"])).toMatchObject({ stdout: "Written\n", code: 0 });
  });
});
