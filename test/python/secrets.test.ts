import { join } from "node:path";
import { expect, test } from "vitest";
import { everythingIn, upstream } from "../support/setting.ts";
import { SEVERAL_RUNS_MS } from "../support/vitest-project.ts";
import { echo, PYTHON, pytestProject, runPytest } from "./support.ts";

test.skipIf(!PYTHON)(
  "a password that a pytest test sets is in no file",
  { timeout: SEVERAL_RUNS_MS },
  async () => {
    const dir = pytestProject({
      "test_login.py": `
from client import ask

def test_login(monkeypatch):
    monkeypatch.setenv("APP_PASSWORD", "Vq7mKx2Lp9T")
    ask("Use Vq7mKx2Lp9T")
`,
    });
    expect((await runPytest(dir, { upstream: await upstream(echo) })).output).toContain("1 recorded");
    expect(everythingIn(join(dir, "recordings"))).not.toMatch(/Vq7mKx2Lp9T/i);
    expect((await runPytest(dir, {})).output).toContain("1 replayed, 0 recorded, 0 missed");
  },
);
