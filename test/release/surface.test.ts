// surface.json and SETTINGS list what the README and docs of releases 0.1 and 0.2 show. Users rely on those names,
// so none may be removed. A name that the docs never showed is free to change.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { respool, serve, startNode } from "../support/cli.ts";
import { project, temporaryDir } from "../support/setting.ts";
import { typeErrorsIn } from "../support/typecheck.ts";

const released = JSON.parse(readFileSync(join(import.meta.dirname, "surface.json"), "utf8"));

/** Each setting, with the source of a value that the docs allow. */
const SETTINGS = `{
  allowedHosts: ["proxy.test"], allowedOrigins: ["http://localhost:3000"], dir: "recordings", failOnUnused: true,
  fault: { kind: "cut", afterEvents: 5, rate: 0.3, seed: 7 }, host: "127.0.0.1", ignore: ["temperature"],
  intercept: ["*.shop.test"], keepHeaders: ["x-litellm-*"], key: ({ body }) => body, masks: { wall: /[0-9]+ms/ },
  mcp: { files: "http://127.0.0.1:9/mcp" }, mode: "strict", note: "A note", passThrough: ["files.test"], port: 0,
  presets: ["paths", "durations", "codex", "opencode", "claude-code"],
  prices: { "my-model": { input: 0.4, output: 1.6, cachedInput: 0.1 } }, recordErrors: true, repeat: "cycle",
  resend: false, sanitize: (recording) => recording, secrets: [/acme-key-[a-z]+/], session: "refunds", speed: 1,
  token: "0123456789abcdef", toolMode: "off", tools: { price: { key: (input) => input, sanitize: (execution) => execution, version: "2" } },
  unordered: ["tools"], upstream: "http://127.0.0.1:9/v1", upstreams: { other: "http://127.0.0.1:9/v1", gemini: false },
  variables: { id: "uuid", now: "timestamp", day: "date", folder: "tmpdir" }, version: "2",
}`;

const reexports = (kind) =>
  Object.entries(released.exports)
    .map(([entry, names], index) => {
      const renamed = names[kind].map((name) => `${name} as ${name}${index}`);
      return `export ${kind === "types" ? "type " : ""}{ ${renamed} } from "${entry}";\n`;
    })
    .join("");

test("every documented value can still be imported", async () => {
  const cwd = project({ "app.js": reexports("values") });
  expect(await startNode(["app.js"], { cwd }).done).toMatchObject({ code: 0, stderr: "" });
});

test("every documented value and type is still declared", async () => {
  expect(await typeErrorsIn(reexports("values") + reexports("types"))).toBe("");
});

test.for(Object.entries(released.commands))("%s still has its flags", async ([command, flags]) => {
  const { stdout } = await respool([command, "--help"]);
  // An unknown command gets the general help.
  expect(stdout).toContain(`Usage: respool ${command} [`);
  expect(stdout.match(/(?<=^ {2}(?:-\w, )?)--?[\w-]+/gm)).toEqual(expect.arrayContaining(flags));
});

test("every documented control route still answers", async () => {
  const { origin } = new URL((await serve(["--mode", "strict"], { cwd: temporaryDir() })).url);
  const call = (method, path) => fetch(origin + path, { method, body: method === "POST" ? "{}" : undefined });
  expect((await call("POST", "/_respool/no-such-route")).status).toBe(404);

  for (const route of released.routes) {
    const { id } = await (await call("POST", "/_respool/runs")).json();
    const { status } = await call(...route.replace(":id", id).split(" "));
    // The routes of tools and stubs refuse an empty body.
    expect(status, route).toBe(/\/(tools|stubs)\b/.test(route) ? 400 : 200);
  }
});

test("every documented setting is still accepted, where an unknown one is refused", async () => {
  const start = (settings) => {
    const cwd = project({ "respool.config.js": `export default ${settings};` });
    return respool(["run", "--", process.execPath, "--version"], { cwd });
  };
  const [known, unknown] = await Promise.all([start(SETTINGS), start(`{ ...${SETTINGS}, invented: true }`)]);

  expect(known.code, known.stderr).toBe(0);
  expect(unknown.code).not.toBe(0);
  expect(unknown.stderr).toContain('"invented"');
});
