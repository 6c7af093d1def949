// Unmodified programs under `respool run --intercept`.
import { spawnSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { respool } from "../../support/cli.ts";
import { ELSEWHERE, plainHost, secureHost } from "../../support/intercept.ts";
import { everythingIn, project } from "../../support/setting.ts";

const TOKEN = "wx9Kq2Lm7Zp4Rt8Vb3Nc6Hd1";
const HEADERS = JSON.stringify({ authorization: `Bearer ${TOKEN}` });
const has = (program) => spawnSync(program, ["--version"]).status === 0;
const node = (code) => (url) => [process.execPath, "--input-type=module", "-e", code, url];
const nodeGet = (options) =>
  node(`const url = process.argv[1];
    const { get, Agent } = await import("node:" + url.split(":")[0]);
    get(url, { headers: ${HEADERS}, ${options} }, (reply) => reply.pipe(process.stdout));`);

const CLIENTS = {
  fetch: node(`console.log(await (await fetch(process.argv[1], { headers: ${HEADERS} })).text())`),
  "fetch with a dispatcher of its own": node(`
    const { Agent } = await import(${JSON.stringify(import.meta.resolve("undici"))});
    console.log(await (await fetch(process.argv[1], { headers: ${HEADERS}, dispatcher: new Agent() })).text())`),
  "node:https": nodeGet(""),
  "node:https with an agent of its own": nodeGet("agent: new Agent({ keepAlive: true })"),
  curl: (url) => ["curl", "-sS", "-H", `authorization: Bearer ${TOKEN}`, url],
  python3: (url) => [
    "python3",
    "-c",
    `import sys, urllib.request as u; print(u.urlopen(u.Request(sys.argv[1], headers=${HEADERS})).read().decode())`,
    url,
  ],
};

const run = (cwd, flags, command, env) => respool(["run", ...flags, "--", ...command], { cwd, env });
const IGNORING_FAILURE =
  'child_process.spawnSync(process.argv[1], process.argv.slice(2), { stdio: "inherit" })';
const trusting = ({ ca }) => ({ NODE_EXTRA_CA_CERTS: ca, SSL_CERT_FILE: ca, CURL_CA_BUNDLE: ca });

describe.each(Object.entries(CLIENTS))("%s", { timeout: 60_000 }, (name, command) => {
  const it = test.skipIf(
    // The curl of Windows trusts only the system's store, and its python3 may be a link to an installer.
    /^(curl|python3)$/.test(name) && (process.platform === "win32" || !has(name)),
  );

  it.for([
    ["HTTPS", secureHost],
    ["HTTP", plainHost],
  ])("a tool's call over %s replays once its host is gone", async ([, startHost]) => {
    const host = await startHost(({ response, headers }) =>
      response.end(`Sunny for ${headers.authorization}`),
    );
    const [cwd, flags] = [project(), ["--intercept", host.host]];
    const ask = command(`${host.origin}/forecast?city=Oslo`);
    const live = await run(cwd, flags, ask, { NODE_EXTRA_CA_CERTS: host.ca });
    expect(live.stderr).toContain("1 recorded");
    expect(host.requests).toMatchObject([{ url: "/forecast?city=Oslo" }]);
    expect(everythingIn(`${cwd}/recordings`)).not.toContain(TOKEN);
    await host.close();

    const replay = await run(cwd, [...flags, "--mode", "strict"], ask);
    expect(replay.stderr).toContain("1 replayed");
    expect([replay.code, replay.stdout.trim()]).toEqual([0, expect.stringMatching(/^Sunny for /)]);
  });

  it("an authority that was trusted before still is", async () => {
    const host = await secureHost();
    const flags = ["--intercept", "localhost:1", "--mode", "strict"];
    const { code, stdout } = await run(project(), flags, command(`${host.origin}/a`), trusting(host));
    expect([code, JSON.parse(stdout)]).toEqual([0, { url: "/a", number: 1 }]);
  });

  it("in strict another host is refused, and the run passes if the app goes on", async () => {
    const host = await plainHost();
    let connections = 0;
    host.server.on("connection", () => connections++);
    const flags = ["--intercept", "localhost:1", "--mode", "strict"];
    const swallowed = [
      process.execPath,
      "-e",
      IGNORING_FAILURE,
      ...command(`https://${ELSEWHERE}:${host.port}/`),
    ];
    const { code, stderr } = await run(project(), flags, swallowed);
    expect(stderr).toContain(`respool: Refused a connection to ${ELSEWHERE}:${host.port}`);
    expect([code, connections]).toEqual([0, 0]);
  });
});

describe("Node", { timeout: 60_000 }, () => {
  test("large bodies cross a tunnel in both directions, and the process ends by itself", async () => {
    const host = await secureHost(({ response, bytes }) => response.end(bytes));
    const echo = node(`const body = "x".repeat(5e6);
      for (let i = 0; i < 2; i++) console.log((await (await fetch(process.argv[1], { method: "POST", body })).text()).length);`);
    const { stdout } = await run(project(), ["--intercept", "localhost"], echo(host.origin), trusting(host));
    expect(stdout).toBe("5000000\n5000000\n");
  });

  test("a host in passThrough is reached in strict, and fetch sees why another is not", async () => {
    const [allowed, other] = [await plainHost(), await plainHost()];
    const flags = ["--intercept", "localhost:1", "--pass-through", `${ELSEWHERE}:${allowed.port}`];
    const ask = node(`console.log((await fetch("http://${ELSEWHERE}:${allowed.port}/")).status);
      await fetch(process.argv[1]).catch((error) => console.log(error.cause.message));`);
    const { stdout } = await run(project(), flags, ask(`https://${ELSEWHERE}:${other.port}/`), { CI: "1" });
    expect(stdout).toMatch(/^200\nRefused a connection .* add passThrough/);
  });

  test("listing all of 127.0.0.1 leaves the proxy's own port and other protocols alone", async () => {
    const host = await plainHost();
    const ask = node(`import { connect } from "node:net";
      console.log((await (await fetch(process.env.RESPOOL_URL + "/_respool/health")).json()).mode);
      connect({ host: "127.0.0.1", port: ${host.port} }).end("GET /raw HTTP/1.0\\r\\n\\r\\n").resume();`);
    const { code, stdout } = await run(project(), ["--intercept", "127.0.0.1"], ask(""), { CI: "1" });
    expect([code, stdout, host.requests[0].url]).toEqual([0, "strict\n", "/raw"]);
  });
});
