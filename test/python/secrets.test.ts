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

test.skipIf(!PYTHON)(
  "a parametrized password is in no folder's name, and each test replays its own result",
  { timeout: SEVERAL_RUNS_MS },
  async () => {
    const dir = pytestProject({
      "test_login.py": `
import pytest
from respool import replay_tool

@replay_tool
def login(user, password):
    return password.startswith("W")

@pytest.mark.parametrize("user,password", [("ann", "Winter2025x9"), ("ann", "Summer2025x9")])
def test_login(user, password):
    assert login(user, password) == password.startswith("W")
`,
    });
    expect((await runPytest(dir, { upstream: await upstream(echo) })).output).toContain("2 recorded");
    expect(everythingIn(join(dir, "recordings"))).toContain("test-login-ann-redacted");
    expect(everythingIn(join(dir, "recordings"))).not.toMatch(/2025x9/i);
    const { output } = await runPytest(dir, {});
    expect(output).toContain("2 replayed, 0 recorded, 0 missed");
    expect(output).toContain("2 passed");
    expect(output).not.toMatch(/obsolete|prune/);
  },
);
