import { once } from "node:events";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { CLI, startNode } from "../support/cli.ts";

const { RESPOOL_CHROMIUM: CHROMIUM, RESPOOL_SCREENSHOTS: SCREENSHOTS } = process.env;
const PATIENT = { timeout: 30_000 };
export const hasBrowser = Boolean(CHROMIUM);

/** Starts `respool ui` and gives its address. */
export async function viewer(dir, ...flags) {
  const { child, output } = startNode([CLI, "ui", "--dir", dir, "--port", "0", ...flags], { cwd: dir });
  await once(child.stdout, "data");
  return output.stdout.trim();
}

// It tells its base URL, and lasts as long as the command that started it.
const IDLE_APP = `console.log("OPENAI_BASE_URL=" + process.env.OPENAI_BASE_URL);
  const { ppid } = process;
  setInterval(() => process.ppid === ppid || process.exit(), 200);`;

export const COMMANDS = ["serve", "run"];

/** Starts a proxy with one of `COMMANDS`. `at(route)` is the address of a view of its page. */
export async function served(command, dir, flags = [], env = {}) {
  const app = command === "run" ? ["--", process.execPath, "-e", IDLE_APP] : [];
  const mode = flags.includes("--upstream") ? "auto" : "strict";
  const args = [CLI, command, "--dir", dir, "--port", "0", "--mode", mode, ...flags, ...app];
  const started = startNode(args, { cwd: dir, env });
  await once(started.child.stdout, "data");
  const [, url] = /OPENAI_BASE_URL=(\S+)/.exec(started.output.stdout);
  return {
    ...started,
    url,
    at: (route) => `${url.replace(/v1$/, "_respool/ui")}#${new URLSearchParams(route)}`,
    async ask(fields, session = "default") {
      const reply = await fetch(`${url}/responses`, {
        method: "POST",
        headers: { "content-type": "application/json", "x-respool-session": session },
        body: JSON.stringify({ model: "gpt-5", ...fields }),
      });
      await reply.text();
    },
  };
}

/** Gives `open(url)`. A test fails if its page throws, or asks any server but the viewer for anything. */
export function useBrowser() {
  let browser = null;
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath: CHROMIUM });
  });
  afterAll(() => browser.close());
  return async (url, options) => {
    const page = await browser.newPage({ viewport: { width: 1280, height: 760 }, ...options });
    const problems = [];
    page.on("pageerror", (error) => problems.push(error.message));
    page.on("request", (request) => {
      const asked = new URL(request.url());
      if (asked.protocol.startsWith("http") && asked.origin !== new URL(url).origin)
        problems.push(asked.href);
    });
    onTestFinished(async () => {
      await page.close();
      expect(problems).toEqual([]);
    });
    await page.goto(url);
    return page;
  };
}

export const textOf = (page, selector) =>
  expect.poll(() => page.locator(selector).first().innerText(), PATIENT);
export const textsOf = (page, selector) => expect.poll(() => page.locator(selector).allInnerTexts(), PATIENT);
export const countOf = (page, selector) => expect.poll(() => page.locator(selector).count(), PATIENT);

/** Saved only when RESPOOL_SCREENSHOTS names a folder. `conversation.png` is the one in the docs. */
export const screenshot = (page, name) =>
  SCREENSHOTS && page.screenshot({ path: join(SCREENSHOTS, `${name}.png`) });
