import { execFileSync } from "node:child_process";
import { cpSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { scriptedModel } from "../../examples/pytest/scripted-model.ts";
import { respool } from "../support/cli.ts";
import { checkedOutElsewhere, runBehind } from "../support/runner.ts";
import { API_KEY, everythingIn, project, repository, upstream, writeFiles } from "../support/setting.ts";
import { sendJson } from "../support/upstream.ts";
import { SEVERAL_RUNS_MS, sessionsIn } from "../support/vitest-project.ts";
import { echo, PYTHON, pytestProject, runPytest } from "./support.ts";

const sessionsOf = (dir) => sessionsIn(join(dir, "recordings"));
const asking = (tests) =>
  `import pytest\nfrom client import ask\n${Object.entries(tests)
    .map(([name, text]) => `def test_${name}():\n    ask("${text}")\n`)
    .join("")}`;

describe.skipIf(!PYTHON)("pytest (needs RESPOOL_PYTHON)", { timeout: SEVERAL_RUNS_MS }, () => {
  test("the example records, and replays from another folder with the upstream gone", async () => {
    const dir = project();
    cpSync(join(repository, "examples/pytest"), dir, { recursive: true });
    const model = await upstream(scriptedModel);
    const recorded = await runPytest(dir, { upstream: model, args: ["-s"] });
    expect(recorded.output).toContain("Paying back $38.0");
    expect(recorded.output).toContain("5 recorded");
    expect(Object.keys(sessionsOf(dir)).sort()).toEqual([
      "test_support_desk.py/test_refunds_a_late_order",
      "test_support_desk.py/test_triage[billing]",
      "test_support_desk.py/test_triage[shipping]",
    ]);
    await model.close();

    const replayed = await runPytest(checkedOutElsewhere(dir), { args: ["-s"] });
    expect(replayed.output).toContain("5 replayed, 0 recorded, 0 missed");
    expect(replayed.output).not.toContain("Paying back");
    expect(replayed.code).toBe(0);
  });

  test("fixtures, threads and child processes recorded under xdist replay without it, and one test at a time", async () => {
    const dir = pytestProject({
      "conftest.py": `
import pytest
from client import ask
GREETING = ask("conftest")

@pytest.fixture(scope="session")
def topic():
    yield ask("topic")
    ask("goodbye")

@pytest.fixture
def own():
    yield ask("own")
    ask("own again")
`,
      "test_a.py": `
import subprocess, sys, pytest
from concurrent.futures import ThreadPoolExecutor
from client import ask
pool = ThreadPoolExecutor(1)

@pytest.fixture(scope="module")
def topic(topic):
    return ask("narrower " + topic)

@pytest.mark.parametrize("word", ["a/b", "é"])
def test_words(topic, word):
    pool.submit(ask, word + " " + topic).result()

class TestGroup:
    def test_child(self, own):
        subprocess.run([sys.executable, "-c", "from client import ask; ask('child')"], check=True)
`,
    });
    // Slow and never the same, so that two workers which both went live would disagree.
    const model = await upstream(({ number }) => sleep(300, `Answer ${number}`));
    const recorded = await runPytest(dir, { upstream: model, args: ["-n", "2"] });
    expect(recorded.output).toContain("3 passed");
    const sessions = sessionsOf(dir);
    expect(sessions).toEqual({
      "(import)": ["conftest"],
      "(fixtures)/topic": ["topic"],
      "(fixtures)/topic (teardown)": ["goodbye"],
      "test_a.py/(fixtures)/topic": [expect.stringMatching(/^narrower/)],
      "test_a.py/test_words[a/b]": [expect.stringMatching(/^a\/b/)],
      "test_a.py/test_words[\\xe9]": [expect.stringMatching(/^é/)],
      "test_a.py/TestGroup/test_child": ["child", "own again", "own"],
    });
    await model.close();

    const elsewhere = checkedOutElsewhere(dir);
    for (const args of [[], ["test_a.py::test_words[\\xe9]"], ["-n", "2"]]) {
      const replayed = await runPytest(elsewhere, { args });
      expect(replayed.code, replayed.output).toBe(0);
    }
    expect(everythingIn(join(elsewhere, "recordings"))).toBe(everythingIn(join(dir, "recordings")));
  });

  test("a miss fails its own test however it is hidden, and names the command that records it", async () => {
    const dir = pytestProject({
      "test_a.py": `
import contextlib, pytest
from client import ask

def swallow():
    with contextlib.suppress(RuntimeError):
        ask("new")

@pytest.fixture(scope="module")
def wide():
    swallow()

@pytest.mark.parametrize("words", ["a b"])
def test_swallowed(words):
    swallow()

@pytest.mark.xfail
def test_xfail():
    ask("new")

def test_skip():
    swallow()
    pytest.skip()

def test_fixture(wide):
    pass

def test_innocent():
    pass
`,
    });
    const { output, code } = await runPytest(dir, { args: ["-v"] });
    expect(code).toBe(1);
    expect(output).toContain("4 failed, 1 passed");
    expect(output).toContain("test_innocent PASSED");
    const [, command] = /To record it, run: npx respool (.*test_swallowed.*)/.exec(output);
    expect(command).toBe(
      `run --mode auto --upstream http://127.0.0.1:9/v1 -- ${PYTHON} -m pytest 'test_a.py::test_swallowed[a b]'`,
    );

    const model = await upstream(echo);
    await runPytest(dir, { upstream: model, args: ["test_a.py::test_swallowed[a b]"] });
    expect((await runPytest(dir)).output).toContain("3 failed, 2 passed");
  });

  test("a marker sets the mode or the session, and a wrong one fails its test", async () => {
    const dir = pytestProject({
      "test_a.py": `
import pytest
from client import ask
pytestmark = pytest.mark.respool(session="hello")

def test_one():
    ask("hi")

def test_two():
    ask("hi")

@pytest.mark.respool(mode="off", tool_mode="off")
def test_live():
    ask("live")

@pytest.mark.respool(mode="offline")
def test_wrong():
    pass
`,
    });
    const model = await upstream(echo);
    const recorded = await runPytest(dir, { upstream: model, args: ["--strict-markers"] });
    expect(recorded.output).toContain("3 passed, 1 error");
    expect(recorded.output).toMatch(/Invalid respool marker.*"offline" is not one of/s);
    expect(sessionsOf(dir)).toEqual({ hello: ["hi"] });

    const env = { OPENAI_BASE_URL: model.url, OPENAI_API_KEY: API_KEY, RESPOOL_UPSTREAM: "" };
    expect(
      (await runPytest(dir, { env, flags: ["--mode", "strict"], args: ["-k", "not wrong"] })).output,
    ).toContain("3 passed");
    expect(model.requests.map(({ body, headers }) => [body.input, headers.authorization])).toEqual(
      ["hi", "live", "live"].map((input) => [input, `Bearer ${API_KEY}`]),
    );
  });

  test("prune removes unused recordings and the sessions of deleted tests, and nothing of tests left out", async () => {
    const dir = pytestProject({
      "test_a.py": asking({ kept: "old", deleted: "deleted", left_out: "left out" }),
      "test_b.py": asking({ gone: "gone" }),
    });
    const model = await upstream(echo);
    await runPytest(dir, { upstream: model, args: ["-n", "2"] });
    await runPytest(dir, { upstream: model, args: ["test_a.py::test_kept"] });
    expect((await respool(["prune"], { cwd: dir })).stdout).toBe("Nothing to prune.\n");

    writeFiles(dir, { "test_a.py": asking({ kept: "new", left_out: "left out" }) });
    rmSync(join(dir, "test_b.py"));
    const { output } = await runPytest(dir, { upstream: model, args: ["-k", "kept"] });
    expect(output).toMatch(/1 obsolete recording.*npx respool prune\n.*test_kept\/old\./);
    expect(output).toContain("2 obsolete sessions whose test no longer exists");
    await respool(["prune", "--yes"], { cwd: dir });
    expect(sessionsOf(dir)).toEqual({
      "test_a.py/test_kept": ["new"],
      "test_a.py/test_left_out": ["left out"],
    });
  });

  test("the base URLs of the other providers follow the test too", async () => {
    const dir = pytestProject({
      "test_a.py": `
import json, os, urllib.request
URL = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages/count_tokens"

def test_a():
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": "hi"}]}).encode()
    urllib.request.urlopen(urllib.request.Request(URL, body, {"content-type": "application/json"})).read()
`,
    });
    const model = await upstream(({ response }) => sendJson(response, { input_tokens: 1 }));
    await runPytest(dir, { upstream: model, env: { ANTHROPIC_BASE_URL: new URL(model.url).origin } });
    expect(Object.keys(sessionsOf(dir))).toEqual(["test_a.py/test_a"]);
  });

  test("a test that blocks sockets, or a unittest class, runs as it does without respool", async () => {
    const dir = pytestProject({
      "test_a.py": `
import socket, unittest
from client import ask

def test_offline(monkeypatch):
    monkeypatch.setattr(socket, "socket", None)

class Old(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        ask("class")

    def test_a(self):
        ask("method")
`,
    });
    expect((await runPytest(dir, { upstream: await upstream(echo) })).output).toContain("2 passed");
    expect(Object.values(sessionsOf(dir)).sort()).toEqual([["class"], ["method"]]);
  });

  test("without a config file, prune finds a deleted file's sessions once its neighbours have run", async () => {
    const dir = pytestProject({ "test_a.py": asking({ a: "a" }), "test_b.py": asking({ b: "b" }) });
    rmSync(join(dir, "pytest.ini"));
    const model = await upstream(echo);
    await runPytest(dir, { upstream: model });
    rmSync(join(dir, "test_b.py"));
    await runPytest(dir, { upstream: model });
    await respool(["prune", "--yes"], { cwd: dir });
    expect(sessionsOf(dir)).toEqual({ "test_a.py/test_a": ["a"] });
  });

  test("a failed test marks nothing", async () => {
    const dir = pytestProject({ "test_a.py": asking({ a: "first" }) });
    const model = await upstream(echo);
    await runPytest(dir, { upstream: model });
    writeFiles(dir, { "test_a.py": "def test_a():\n    assert False\n" });
    expect((await runPytest(dir, { upstream: model })).code).toBe(1);
    expect((await respool(["prune"], { cwd: dir })).stdout).toBe("Nothing to prune.\n");
  });

  test.each([
    ["--setup-plan", "auto"],
    ["--setup-only", "auto"],
    ["--setup-plan", "record"],
  ])("%s in %s costs no recording of a body that it left out", async (flag, mode) => {
    const dir = pytestProject({
      "test_a.py": `
import pytest
from client import ask

@pytest.fixture(scope="module")
def topic():
    return ask("topic")

def test_a(topic):
    ask("body")
`,
    });
    const model = await upstream(echo);
    await runPytest(dir, { upstream: model });
    expect((await runPytest(dir, { upstream: model, flags: ["--mode", mode], args: [flag] })).code).toBe(0);
    expect((await respool(["prune"], { cwd: dir })).stdout).toBe("Nothing to prune.\n");
    expect(Object.values(sessionsOf(dir)).flat().sort()).toEqual(["body", "topic"]);
  });

  test("a conftest that points OPENAI_BASE_URL elsewhere fails the tests before they go live", async () => {
    const model = await upstream(echo);
    const dir = pytestProject({
      "conftest.py": `import os\nos.environ["OPENAI_BASE_URL"] = "${model.url}"`,
      "test_a.py": asking({ a: "hi" }),
    });
    expect((await runPytest(dir)).output).toContain("OPENAI_BASE_URL changed as the tests were imported");
    expect(model.requests).toEqual([]);
  });

  test("a secret that only the tests' process knows is in no file", async () => {
    const secret = "Zq7Xw2Lk9Vb4Nm8Rt5Yp3Hd6";
    const dir = pytestProject({
      "conftest.py": `import os\nos.environ["SHOP_TOKEN"] = "${secret}"`,
      "test_a.py": asking({ a: `Use ${secret}` }),
    });
    expect((await runPytest(dir, { upstream: await upstream(echo) })).output).toContain("1 recorded");
    expect(everythingIn(join(dir, "recordings"))).not.toContain(secret);
  });

  test("a suite that was recorded into one session keeps replaying from it", async () => {
    const dir = pytestProject({ "test_a.py": asking({ a: "one", b: "two" }) });
    const flags = ["--session", "suite"];
    await runPytest(dir, { upstream: await upstream(echo), flags });
    expect(sessionsOf(dir)).toEqual({ suite: ["one", "two"] });
    const { output, code } = await runPytest(dir, { flags });
    expect(output).toContain("all tests share one session");
    expect(code).toBe(0);
  });

  test("release 0.1's recordings in the default session are still used", async () => {
    const released = join(repository, "test/fixtures/release-0.1/recordings/refund-agent");
    const file = "tool-issue-refund.f4fb4fca5d98da1594e7.json";
    const recording = JSON.parse(readFileSync(join(released, file), "utf8"));
    const dir = pytestProject({
      [`recordings/default/${file}`]: JSON.stringify({ ...recording, session: "default" }),
      "test_a.py": `
from respool import replay_tool

@replay_tool
def issue_refund(orderId, amount): ...

def test_a():
    assert issue_refund(41, 38)["reference"] == "${recording.output.reference}"
`,
    });
    const { output, code } = await runPytest(dir);
    expect(code, output).toBe(0);
  });

  test("installed with pip, it works beside the copy that respool run brings, and is a plain call alone", async () => {
    const dir = pytestProject({
      "test_a.py": "from respool import replay_tool\ndef test_a():\n    assert replay_tool(abs)(-1) == 1\n",
    });
    const [source, site] = [join(dir, ".source"), join(dir, ".site")];
    cpSync(join(repository, "python"), source, { recursive: true });
    const offline = ["--no-index", "--no-build-isolation", "--disable-pip-version-check"];
    execFileSync(PYTHON, ["-m", "pip", "install", ...offline, "--target", site, source], { stdio: "pipe" });
    const env = { PYTHONPATH: site };
    const alone = execFileSync(PYTHON, ["-m", "pytest"], { cwd: dir, env: { ...process.env, ...env } });
    expect(String(alone)).toMatch(/plugins:.*respool.*1 passed/s);

    const { output } = await runBehind(dir, [PYTHON, "-m", "pytest", "-W", "error"], {
      upstream: await upstream(),
      env,
    });
    expect(output).toContain("1 passed");
    expect(sessionsOf(dir)).toEqual({ "test_a.py/test_a": ["abs"] });
  });
});
