import { expect, test } from "vitest";
import { upstream } from "../support/setting.ts";
import { SEVERAL_RUNS_MS } from "../support/vitest-project.ts";
import { PYTHON, pytestProject, runPytest } from "./support.ts";

const TESTS = `
import asyncio
from agents import Agent, Runner, set_tracing_disabled

set_tracing_disabled(True)
agent = Agent(name="Greeter", model="m")

def test_first():
    assert asyncio.run(Runner.run(agent, "Hi")).final_output == "Answer 1"

def test_second():
    assert asyncio.run(Runner.run(agent, "Bye")).final_output == "Answer 2"
`;

test.skipIf(!PYTHON)("tests that each start an event loop replay", { timeout: SEVERAL_RUNS_MS }, async () => {
  const dir = pytestProject({ "test_loops.py": TESTS });
  expect((await runPytest(dir, { upstream: await upstream() })).output).toContain("2 recorded");
  const { output, code } = await runPytest(dir);
  expect(output).toContain("2 replayed, 0 recorded, 0 missed");
  expect(code).toBe(0);
});
