// Under a test runner, an intercepted call belongs to the test that made it.
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { PYTHON, pytestProject, runPytest } from "../../python/support.ts";
import { respool, startNode } from "../../support/cli.ts";
import { ELSEWHERE, plainHost, secureHost } from "../../support/intercept.ts";
import { project } from "../../support/setting.ts";
import { runVitest, SEVERAL_RUNS_MS, sessionsIn, vitestProject } from "../../support/vitest-project.ts";

const pathsIn = (cwd) =>
  Object.fromEntries(
    Object.entries(sessionsIn(join(cwd, "recordings"))).map(([session, labels]) => [
      session.replace("a.test.js/", ""),
      labels.map((label) => label.split("/").at(-1)).sort(),
    ]),
  );

const suite = (origin, elsewhere) => `
  import { execFileSync } from "node:child_process";
  import https from "node:https";
  import { json } from "node:stream/consumers";
  import { childEnvironment } from "respool/vitest";
  const get = (path) => new Promise((done) => https.get("${origin}" + path, (reply) => done(json(reply))));
  const both = (name) => async ({ expect }) => {
    expect((await (await fetch("${origin}/" + name + "-fetch")).json()).url).toBe("/" + name + "-fetch");
    expect((await get("/" + name + "-https")).url).toBe("/" + name + "-https");
  };
  test("a", both("a"));
  test("b", both("b"));
  test.concurrent("c", both("c"));
  test.concurrent("d", both("d"));
  test("child", () => execFileSync(process.execPath, ["-e", "fetch('${origin}/child')"], { env: childEnvironment() }));
  test("strays", () => fetch("${elsewhere}").catch(() => {}));`;

describe("runners", { timeout: SEVERAL_RUNS_MS }, () => {
  test.for(["threads", "forks"])("Vitest in %s, over pooled connections", async (pool) => {
    const [host, other] = [await secureHost(), await plainHost()];
    const files = { "a.test.js": suite(host.origin, `http://${ELSEWHERE}:${other.port}/`) };
    const cwd = vitestProject(files, { pool }, { intercept: [host.host] });
    const live = await runVitest(cwd, { upstream: other, env: { NODE_EXTRA_CA_CERTS: host.ca } });
    expect(live.code, live.output).toBe(0);
    const own = ["a", "b", "c", "d"].map((name) => [name, [`${name}-fetch`, `${name}-https`]]);
    expect(pathsIn(cwd)).toEqual({ ...Object.fromEntries(own), child: ["child"] });
    host.close();

    const { tests, output } = await runVitest(cwd);
    expect(Object.values(tests).map(({ status }) => status)).toEqual(Array(6).fill("passed"));
    expect(output).toContain("Refused a connection");
    expect(other.requests).toHaveLength(1);
  });

  test("withSession, over one connection", async () => {
    const host = await secureHost();
    const cwd = project({
      "app.mjs": `import { withSession } from "respool";
        for (const name of ["a", "b"]) await withSession(name, async () => (await fetch("${host.origin}/" + name)).text());`,
    });
    const args = ["run", "--intercept", host.host, "--", process.execPath, "app.mjs"];
    expect((await respool(args, { cwd, env: { NODE_EXTRA_CA_CERTS: host.ca } })).code).toBe(0);
    expect(pathsIn(cwd)).toEqual({ a: ["a"], b: ["b"] });
  });

  test("a harness with a proxy of its own, in the app's process", async () => {
    const host = await secureHost();
    const cwd = project({
      "app.mjs": `import { appHarness } from "respool/harness";
        const run = async () => (await (await fetch("${host.origin}/a")).json()).number;
        const context = { artifacts: {}, setArtifact() {} };
        console.log((await appHarness({ run }).run("", context)).output, process.env.HTTPS_PROXY);`,
    });
    const env = { RESPOOL_INTERCEPT: host.host, NODE_EXTRA_CA_CERTS: host.ca };
    for (const mode of ["auto", "strict"]) {
      const { stdout, stderr } = await startNode(["app.mjs"], { cwd, env: { ...env, RESPOOL_MODE: mode } })
        .done;
      expect(stdout, stderr).toBe("1 undefined\n");
    }
  });
});

test.skipIf(!PYTHON)("pytest (needs RESPOOL_PYTHON)", { timeout: SEVERAL_RUNS_MS }, async () => {
  const host = await secureHost();
  const cwd = pytestProject({
    "test_a.py": `import urllib.request
opener = urllib.request.build_opener()
def test_a(): opener.open("${host.origin}/a").read()
def test_b(): opener.open("${host.origin}/b").read()
`,
  });
  const options = { upstream: await plainHost(), env: { NODE_EXTRA_CA_CERTS: host.ca } };
  const { code, output } = await runPytest(cwd, { ...options, flags: ["--intercept", host.host] });
  expect(code, output).toBe(0);
  expect(pathsIn(cwd)).toEqual({ "test_a.py/test_a": ["a"], "test_a.py/test_b": ["b"] });
});
