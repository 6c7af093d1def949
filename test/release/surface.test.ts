// surface.json lists what release 0.1.0 offered. Anything may be added to today's build, and nothing removed.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { respool, serve, startNode } from "../support/cli.ts";
import { project, repository, temporaryDir } from "../support/setting.ts";
import { typeErrorsIn } from "../support/typecheck.ts";

const released = JSON.parse(readFileSync(join(repository, "test/fixtures/release-0.1/surface.json"), "utf8"));

const reexports = (kind) =>
  Object.entries(released.exports)
    .map(([entry, names], index) => {
      const renamed = names[kind].map((name) => `${name} as ${name}${index}`);
      return `export ${kind === "types" ? "type " : ""}{ ${renamed} } from "${entry}";\n`;
    })
    .join("");

test("every released value can still be imported", async () => {
  const cwd = project({ "app.js": reexports("values") });
  expect(await startNode(["app.js"], { cwd }).done).toMatchObject({ code: 0, stderr: "" });
});

test("every released value and type is still declared", async () => {
  expect(await typeErrorsIn(reexports("values") + reexports("types"))).toBe("");
});

test.for(Object.entries(released.commands))("%s still has its flags", async ([command, flags]) => {
  const words = command === "respool" ? [] : [command];
  const { stdout } = await respool([...words, "--help"]);
  // An unknown command gets the general help.
  expect(stdout).toContain(`Usage: ${["respool", ...words].join(" ")} [`);
  expect(stdout.match(/(?<=^ {2})(-\w, )?--[\w-]+( <[^>]+>)?/gm)).toEqual(expect.arrayContaining(flags));
});

test("every released control route still answers", async () => {
  const { origin } = new URL((await serve(["--mode", "strict"], { cwd: temporaryDir() })).url);
  const call = (method, path) => fetch(origin + path, { method, body: method === "POST" ? "{}" : undefined });
  expect((await call("POST", "/_respool/no-such-route")).status).toBe(404);

  for (const route of released.routes) {
    const { id } = await (await call("POST", "/_respool/runs")).json();
    const { status } = await call(...route.replace(":id", id).split(" "));
    // The tool routes refuse an empty body.
    expect(status, route).toBe(route.includes("/tools/") ? 400 : 200);
  }
});
