// Each runner's tests are recorded, then replayed from another folder with the upstream gone.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import * as esm from "../../src/index.ts";
import { checkedOutElsewhere, runBehind } from "../support/runner.ts";
import { installed, project, repository, upstream, writeFiles } from "../support/setting.ts";
import { SEVERAL_RUNS_MS, sessionsIn } from "../support/vitest-project.ts";

const CHROMIUM = process.env.RESPOOL_CHROMIUM;
const bin = (path) => [process.execPath, join(repository, "node_modules", path)];

/** The code block of the manual that starts with this file's name. */
function fromDocs(file) {
  const page = readFileSync(join(repository, "docs/guides/runners.md"), "utf8");
  return page
    .split("```")
    .find((block) => block.startsWith(`js\n// ${file}\n`))
    ?.slice(3);
}

async function recordThenReplay(dir, command, sessions) {
  const model = await upstream(({ body }) => `You said ${body.input}`);
  const recorded = await runBehind(installed(dir), command, { upstream: model });
  expect(recorded.code, recorded.output).toBe(0);
  expect(sessionsIn(join(dir, "recordings"))).toEqual(sessions);
  await model.close();
  const elsewhere = installed(checkedOutElsewhere(dir));
  const replayed = await runBehind(elsewhere, command);
  expect(replayed.code, replayed.output).toBe(0);
  expect(replayed.output).not.toContain("TOOL RAN");
  return elsewhere;
}

const APP = `
  const openai = new OpenAI();
  const ask = async (input) => (await openai.responses.create({ model: "m", input })).output_text;
  const roll = replayTool("roll", async () => (console.error("TOOL RAN"), Math.random()));
  const scenario = (name) => withSession(name, async () => ask(name + " " + (await ask(name), await roll()).toFixed(0)));`;
const SESSIONS = Object.fromEntries(
  ["one", "two"].map((name) => [
    name,
    expect.arrayContaining([name, expect.stringMatching(`^${name} `), "roll"]),
  ]),
);

describe("withSession", { timeout: SEVERAL_RUNS_MS }, () => {
  test("keeps concurrent node:test tests apart", async () => {
    const dir = project({
      "app.test.js": `
        import { describe, test } from "node:test";
        import OpenAI from "openai";
        import { replayTool, withSession } from "respool";
        ${APP}
        describe("together", { concurrency: true }, () => {
          for (const name of ["one", "two"]) test(name, () => scenario(name));
        });`,
    });
    await recordThenReplay(dir, [process.execPath, "--test", "app.test.js"], SESSIONS);
  });

  test("an AzureOpenAI client with an endpoint does not crash under Jest", async () => {
    const dir = project({
      "package.json": "{}",
      "app.test.js": `
        const { AzureOpenAI } = require("openai");
        const { withSession } = require("respool");
        const azure = new AzureOpenAI({ endpoint: process.env.AZURE_OPENAI_ENDPOINT, apiVersion: "1", apiKey: "z" });
        test("asks", () => withSession("azure", () => azure.responses.create({ model: "m", input: "Hi" })), 60_000);
        test("the environment can still be replaced", () => {
          jest.replaceProperty(process, "env", { A: "b" });
          expect(process.env).toEqual({ A: "b" });
        });`,
    });
    const [azure, openai] = [await upstream(), await upstream()];
    const env = { AZURE_OPENAI_ENDPOINT: new URL(azure.url).origin };
    const { code, output } = await runBehind(installed(dir), bin("jest/bin/jest.js"), {
      upstream: openai,
      env,
    });
    expect(code, output).toBe(0);
    expect(azure.requests.map(({ path }) => path)).toEqual(["/openai/responses"]);
    expect(sessionsIn(join(dir, "recordings"))).toEqual({ azure: ["Hi"] });
  });

  test("keeps concurrent tests apart in a default Jest project, where every export works", async () => {
    const dir = project({
      "package.json": "{}",
      "respool.config.ts": "export default { note: 'From the config' };",
      "app.test.js": `
        const OpenAI = require("openai");
        const { replayTool, withSession } = require("respool");
        ${APP}
        for (const name of ["one", "two"]) test.concurrent(name, () => scenario(name), 60_000);`,
      "exports.test.js": `
        const respool = require("respool");
        test("exports", async () => {
          expect(Object.keys(respool).sort()).toEqual(${JSON.stringify(Object.keys(esm).sort())});
          const proxy = await respool.startProxy({ mode: "strict" });
          expect((await fetch(proxy.url + "/models")).status).toBe(400);
          expect((await proxy.close()).counts.missed).toBe(1);
        }, 60_000);`,
    });
    await recordThenReplay(dir, [...bin("jest/bin/jest.js"), "--runInBand", "--no-cache"], SESSIONS);
  });

  test.skipIf(!CHROMIUM)("gives a Playwright test its backend's calls (needs RESPOOL_CHROMIUM)", async () => {
    const spec = (words) => `
      import { expect } from "@playwright/test";
      import { test } from "./fixtures.js";
      for (const [name, word] of Object.entries(${JSON.stringify(words)}))
        test(name, async ({ page }) => {
          await page.goto("/" + word);
          await expect(page.locator("p")).toHaveText(/You said|Sorry/);
        });`;
    const dir = project({
      // It knows nothing of respool, and hides every error.
      "server.js": `
        import { createServer } from "node:http";
        import OpenAI from "openai";
        const openai = new OpenAI();
        const server = createServer(async ({ url }, response) => {
          if (url === "/favicon.ico") return response.end();
          const reply = await openai.responses.create({ model: "m", input: url.slice(1) }).catch(() => ({}));
          response.setHeader("content-type", "text/html").end("<p>" + (reply.output_text ?? "Sorry"));
        }).listen(0, "127.0.0.1", () => console.log("Listening on http://127.0.0.1:" + server.address().port));`,
      "playwright.config.js": `export default {
        workers: 1,
        timeout: 60_000,
        reporter: "list",
        webServer: { command: "node server.js", wait: { stdout: /Listening on (?<playwright_test_base_url>\\S+)/ } },
        use: { launchOptions: { executablePath: ${JSON.stringify(CHROMIUM)} } },
      };`,
      "fixtures.js": fromDocs("fixtures.js"),
      "chat.spec.js": spec({ one: "tea", two: "coffee" }),
    });
    const command = [...bin("@playwright/test/cli.js"), "test"];
    const sessions = { "chat.spec.js/one": ["tea"], "chat.spec.js/two": ["coffee"] };
    const elsewhere = await recordThenReplay(dir, command, sessions);

    writeFiles(elsewhere, { "chat.spec.js": spec({ one: "tea", two: "cocoa" }) });
    const { output } = await runBehind(elsewhere, command);
    expect(output).toMatch(/No recording matches.*chat.spec.js\/two.*1 failed.*1 passed/s);

    // Two shards side by side, each with a proxy and a backend of its own.
    const shards = ["1/2", "2/2"].map((shard) =>
      runBehind(dir, [...command, "--fully-parallel", "--shard", shard, "--output", `results-${shard[0]}`]),
    );
    for (const shard of await Promise.all(shards)) expect(shard.output).toMatch(/1 passed.*1 replayed/s);
  });
});
