import { expect, test } from "vitest";
import { upstream } from "../support/setting.ts";
import { SEVERAL_RUNS_MS } from "../support/vitest-project.ts";
import { PYTHON, pytestProject, runPytest } from "./support.ts";

test.skipIf(!PYTHON)(
  "what `record` passes under xdist with a session fixture, `strict` passes too",
  { timeout: SEVERAL_RUNS_MS },
  async () => {
    const dir = pytestProject({
      "conftest.py": `
import pytest
from client import ask
GREETING = ask("greeting")

@pytest.fixture(scope="session")
def topic():
    return ask("narrow " + ask("topic")) + GREETING
`,
      "test_a.py": `
import pytest
from client import ask

@pytest.mark.parametrize("number", range(4))
def test_topic(topic, number):
    ask(f"{number} {topic}")
`,
    });
    const asked = [];
    const model = await upstream(({ body }) => `answer ${asked.push(body.input)}`);
    // The second pass replaces the recordings of the first.
    for (const pass of [1, 2]) {
      const recorded = await runPytest(dir, {
        upstream: model,
        args: ["-n", "2"],
        env: { RESPOOL_MODE: "record" },
      });
      expect(recorded.output).toContain("4 passed");
      expect(asked.filter((input) => input === "topic")).toHaveLength(pass);
      expect(asked.filter((input) => input === "greeting")).toHaveLength(pass);
      const replayed = await runPytest(dir);
      expect(replayed.output).toContain("4 passed");
      expect(replayed.code).toBe(0);
    }
  },
);
