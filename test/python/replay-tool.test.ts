import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { runBehind } from "../support/runner.ts";
import { project, repository, upstream } from "../support/setting.ts";
import { PYTHON, pytestProject, runPytest } from "./support.ts";

const PRELUDE = `
import asyncio, sys
from respool import replay_tool

def ran():
    print("RAN", file=sys.stderr)
`;

/** Runs a script to record, then in strict, where it must print the same and run no tool. */
async function recordAndReplay(script) {
  const dir = project({ "app.py": PRELUDE + script });
  const recorded = await runBehind(dir, [PYTHON, "app.py"], { upstream: await upstream() });
  expect(recorded.code, recorded.output).toBe(0);
  expect(recorded.stderr).toContain("RAN");
  const replayed = await runBehind(dir, [PYTHON, "app.py"]);
  expect(replayed.stdout).toBe(recorded.stdout);
  expect(replayed.stderr).not.toContain("RAN");
  return replayed.stdout;
}

describe.skipIf(!PYTHON)("replay_tool (needs RESPOOL_PYTHON)", () => {
  test("a replayed result prints as the live one did, where JSON would alter it", async () => {
    const printed = await recordAndReplay(`
from pydantic import BaseModel

class Order(BaseModel):
    total: float
    lines: dict[int, str]

VALUES = [None, 38.0, 0.1, float("inf"), 2**70, (1, "é"), {"b": 1, "a": 2}, {"b": 1, "2": 0, 1: 0},
          {"$python": "int", "value": "1"}, [Order(total=3, lines={2: "b", 1: "a"})]]

@replay_tool
def pick(index):
    ran()
    return VALUES[index]

print(all(repr(pick(index)) == repr(value) for index, value in enumerate(VALUES)))
`);
    expect(printed).toBe("True\n");
  });

  test("an exception is replayed with its class, its text and its attributes", async () => {
    const printed = await recordAndReplay(`
class Declined(Exception):
    def __init__(self, card, *, code):
        super().__init__(f"{card} was declined")
        self.code = code

ERRORS = [Declined("visa", code=51), KeyError("sku"), FileNotFoundError(2, "Gone", "a.txt")]

@replay_tool
async def fail(index):
    ran()
    raise ERRORS[index]

for index, original in enumerate(ERRORS):
    try:
        asyncio.run(fail(index))
    except type(original) as error:
        print(error, getattr(error, "code", None), getattr(error, "errno", None))
`);
    expect(printed).toBe("visa was declined 51 None\n'sku' None None\n[Errno 2] Gone: 'a.txt' None 2\n");
  });

  test("arguments count by name, and self, an agent's context and what key leaves out do not", async () => {
    await recordAndReplay(`
import datetime, os, uuid
RunContextWrapper = type("RunContextWrapper", (), {"__module__": "agents.run_context"})

class Shop:
    @replay_tool(version="2")
    def price(self, context, sku, day=datetime.date(2030, 1, 2)):
        ran()
        return uuid.uuid4().hex

@replay_tool(name="search", key=lambda query, trace: query.lower())
def find(query, trace):
    ran()
    return uuid.uuid4().hex

context = RunContextWrapper()
if os.environ.get("CI"):
    print(Shop().price(context, day=datetime.date(2030, 1, 2), sku="tea"), find("TEA", object()))
else:
    print(Shop().price(context, "tea"), find("tea", object()))
`);
  });

  test("what JSON cannot hold is refused by name", async () => {
    const dir = project({ "app.py": `${PRELUDE}\nreplay_tool(lambda: {"tags": {1}}, name="tags")()` });
    const { stderr, code } = await runBehind(dir, [PYTHON, "app.py"], { upstream: await upstream() });
    expect(stderr).toContain("The tags tool cannot be recorded: result['tags'] is of type set");
    expect(code).toBe(1);
  });

  test("a test that clears the environment still cannot run a tool in strict", async () => {
    const dir = pytestProject({
      "test_a.py": `${PRELUDE}
import os
from unittest import mock

def test_a():
    with mock.patch.dict(os.environ, clear=True):
        replay_tool(ran)()
`,
    });
    const { output } = await runPytest(dir, { args: ["-s", "--tb=line"] });
    expect(output).toContain("No recording matches tool ran");
    expect(output).not.toContain("RAN");
  });

  test("with no proxy it is a plain call with the same signature, and needs only the standard library", () => {
    const script = `${PRELUDE}
import inspect

@replay_tool
async def add(a: int, b: int = 2) -> set:
    "Adds."
    return {a + b}

print(asyncio.run(add(1)), inspect.signature(add), add.__doc__, inspect.iscoroutinefunction(add))`;
    const env = { ...process.env, PYTHONPATH: join(repository, "python/src") };
    expect(String(execFileSync(PYTHON, ["-S", "-c", script], { env }))).toBe(
      "{3} (a: int, b: int = 2) -> set Adds. True\n",
    );
  });
});
