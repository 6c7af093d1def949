import { basename } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { Secrets } from "../../src/redaction/secrets.ts";
import { SessionStore } from "../../src/store/store.ts";
import { viewerRoutes } from "../../src/viewer/routes.ts";
import { shownJson, shownText } from "../../src/viewer/shown-json.ts";
import { RANGE_SIZE } from "../../src/viewer/wire.ts";
import { respool } from "../support/cli.ts";
import { connect, httpServer, overHttp } from "../support/mcp/mcp.ts";
import { proxy, recordingsIn, temporaryDir } from "../support/setting.ts";
import { scriptedSession } from "./recorded.ts";

const TOKEN = "Correct_Horse_Battery_Staple";

function routesOf(dir, secrets = new Secrets({}, [])) {
  const app = viewerRoutes({ dir }, secrets);
  return async (route, query) =>
    (await app.request(`/_respool/viewer/${route}?${new URLSearchParams(query)}`)).json();
}

test("a secret that is learned under an open page leaves it, also as the slug of a file or a folder", async () => {
  const [dir, secrets] = [temporaryDir(), new Secrets({}, [])];
  const recorded = scriptedSession(dir, `uses ${TOKEN}`);
  recorded.turn({ input: `Use ${TOKEN}` }, "Done.");
  recorded.turn({ input: "Other" }, "Done.");
  recorded.edit(1, () => "{");
  const get = routesOf(dir, secrets);
  expect(JSON.stringify(await get("sessions", { q: "done" }))).toContain("use-correct-horse");

  secrets.declare([TOKEN]);
  const found = await get("sessions", { q: "done" });
  const [
    {
      name: session,
      match: { file },
    },
  ] = found.rows;
  const pages = await Promise.all(
    ["overview", "session", "steps", "timeline", "recordings", "recording"].map((route) =>
      get(route, { session, file }),
    ),
  );

  expect(file).toMatch(/^use-redacted\.\w{20}\.json$/);
  expect(pages.at(-1).request).toContain("Use [redacted]");
  const shown = await respool(["show", "--json", "--dir", dir], { cwd: dir, env: { ACME_TOKEN: TOKEN } });
  expect(shown.stdout).toContain(file);
  expect(JSON.stringify([found, pages, shown])).not.toMatch(/horse/i);
}, 30_000);

test("ls and show read an edited reply, and not its old summary", async () => {
  const dir = temporaryDir();
  const recorded = scriptedSession(dir, "edited");
  recorded.turn({ input: "Colour?" }, "Blue");
  const stale = { model: "old-model", tokens: 987_654, answered: "Red" };
  recorded.edit(0, (text) => JSON.stringify({ ...JSON.parse(text), summary: stale }));

  for (const command of ["ls", "show"]) {
    const { stdout } = await respool([command, "--dir", dir], { cwd: dir });
    expect(stdout).toContain("gpt-5");
    expect(stdout).not.toMatch(/old-model|987,654|Red/);
  }
}, 30_000);

test("a long session is read a range at a time, and a link to a file opens that file's range", async () => {
  const dir = temporaryDir();
  const pool = scriptedSession(dir, "default");
  for (let index = 0; index < RANGE_SIZE + 5; index++) pool.turn({ input: `Question ${index}` }, "Yes.");
  const get = routesOf(dir);
  await get("overview");
  const read = vi.spyOn(SessionStore.prototype, "read");

  const page = await get("steps", { file: pool.files.at(-1) });

  expect(page).toMatchObject({ from: RANGE_SIZE, of: RANGE_SIZE + 5, conversations: 5 });
  expect(page.rows[page.target].content).toEqual([{ type: "text", text: `Question ${RANGE_SIZE + 4}` }]);
  expect(read).toHaveBeenCalledTimes(5);
  read.mockRestore();
}, 60_000);

describe("JSON for reading", () => {
  test("is laid out as JSON.stringify would", () => {
    const value = { a: [], b: {}, c: [1, -2.5e-9, { 'd"': null }, 'x\\":,{['], e: true };
    expect(shownText(JSON.stringify(value))).toBe(JSON.stringify(value, null, 2));
    expect(shownText("{ not json")).toBeUndefined();
  });

  test("gives a parsed number its digits back only where they are certain", () => {
    expect(shownJson([19.9, 1], ["19.90", "1", "1.0"]).replace(/\s/g, "")).toBe("[19.90,1]");
  });
});

test("the raw view of an MCP call shows its server and its notifications", async () => {
  const [dir, server] = [temporaryDir(), await httpServer()];
  const client = await connect(overHttp(await proxy({ dir, mode: "auto", mcp: { weather: server.url } })));
  await client.call("whoami");
  const file = basename(recordingsIn(dir).find((path) => path.includes("whoami")));

  const { remote, notifications } = await routesOf(dir)("recording", { session: "default", file });
  expect(JSON.parse(remote).server).toBe("weather");
  expect(JSON.parse(notifications)).toMatchObject([{ method: "notifications/message" }]);
});
