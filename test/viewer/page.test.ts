import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { respool } from "../support/cli.ts";
import { temporaryDir, upstream } from "../support/setting.ts";
import { countOf, hasBrowser, screenshot, textOf, textsOf, useBrowser, viewer } from "./browser.ts";
import { scriptedSession } from "./recorded.ts";
import { HOSTILE, hostileSession, MARKUP, REFUND, refundSession, smallSessions } from "./samples.ts";

const at = (url, route) => `${url}#${new URLSearchParams(route)}`;
const SESSIONS = 'a[data-list="sessions"]';

async function sample() {
  const dir = temporaryDir();
  const refund = refundSession(dir);
  smallSessions(dir);
  return { dir, refund, url: await viewer(dir) };
}

describe.skipIf(!hasBrowser)("the viewer in a browser", () => {
  const open = useBrowser();

  test("shows a conversation with reasoning, tokens, and each call beside its result", async () => {
    const { url } = await sample();
    const page = await open(at(url, { session: REFUND }));

    await textsOf(page, ".card.call header .mono").toEqual(["lookup_order", "get_policy", "issue_refund"]);
    await textOf(page, ".step.reasoning").toContain("I need the delivery date");
    await textOf(page, ".step.turn").toMatch(/Turn 1.*\d+ in/s);
    const [input, result] = await page.locator(".card.call").first().locator("pre").all();
    expect(await result.innerText()).toContain('"daysLate": 9');
    const [left, right] = [await input.boundingBox(), await result.boundingBox()];
    expect(right.y).toBe(left.y);
    expect(right.x).toBeGreaterThan(left.x + left.width);
    await screenshot(page, "conversation");
  });

  test("draws model and tool time in proportion", async () => {
    const { url } = await sample();
    const page = await open(at(url, { session: REFUND, view: "timeline" }));

    await textsOf(page, ".legend strong").toEqual(["3.4 s", "1.0 s"]);
    const model = await page.locator(".waterfall .bar.model").first().boundingBox();
    const tool = await page.locator(".waterfall .bar.tool").first().boundingBox();
    expect(model.width / tool.width).toBeCloseTo(1400 / 320, 1);
    expect(tool.x).toBeCloseTo(model.x + model.width, 0);
    await screenshot(page, "timeline");
  });

  test("leads from a turn to its raw request and events, at a URL that opens the same view", async () => {
    const { url } = await sample();
    const page = await open(at(url, { session: REFUND }));
    await page.getByRole("link", { name: "Turn 3" }).click();
    await textOf(page, ".bodies section").toContain('"function_call_output"');
    await screenshot(page, "raw");
    await page.getByRole("link", { name: /\d+ events/ }).click();
    await page.getByLabel("Filter events").fill("output_text.done");
    await textsOf(page, ".events .key").toEqual(["response.output_text.done"]);

    const linked = await open(page.url());
    await textsOf(linked, ".events .key").toEqual(["response.output_text.done"]);
    await page.goBack();
    await countOf(page, ".bodies").toBe(1);
  });

  test("is searched and walked by keyboard alone", async () => {
    const { url } = await sample();
    const page = await open(url);
    await countOf(page, SESSIONS).toBe(4);
    await screenshot(page, "home");

    await page.keyboard.press("j");
    await textOf(page, "h1").toBe("support/declines an old order");
    await page.keyboard.press("j");
    await textOf(page, "h1").toBe(REFUND);
    await page.keyboard.press("3");
    await countOf(page, "table.recordings tbody tr").toBe(6);
    await screenshot(page, "recordings");

    await page.keyboard.press("/");
    await page.keyboard.type("charged twice");
    await textsOf(page, `${SESSIONS} .name`).toEqual(["labels a billing question"]);
    await page.keyboard.press("Enter");
    await textOf(page, ".steps").toContain("Why was I charged twice?");
  });

  test("downloads the rows that `export` writes", async () => {
    const { dir, url } = await sample();
    const page = await open(at(url, { session: REFUND }));
    const download = page.waitForEvent("download");
    await page.getByRole("button", { name: "Download rows" }).click();

    const { stdout } = await respool(["export", REFUND, "--format", "rows", "--dir", dir], { cwd: dir });
    expect(stdout).toContain("RF-2207");
    expect(readFileSync(await (await download).path(), "utf8")).toBe(stdout);
  });

  test("follows the system's theme until one is chosen, and then remembers it", async () => {
    const { url } = await sample();
    const page = await open(at(url, { session: REFUND }), { colorScheme: "dark" });
    const red = () =>
      page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]));
    await countOf(page, ".card.call").toBe(3);
    expect(await red()).toBeLessThan(60);
    await screenshot(page, "dark");

    await page.keyboard.press("t");
    await page.reload();
    await expect.poll(red).toBeGreaterThan(200);
  });

  test("fits a phone", async () => {
    const { url } = await sample();
    const page = await open(at(url, { session: REFUND }), { viewport: { width: 390, height: 800 } });
    await countOf(page, ".card.call").toBe(3);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);
    await screenshot(page, "phone");
  });

  test("shows markup and escapes as text, and fetches no remote image", async () => {
    const dir = temporaryDir();
    const images = await upstream();
    hostileSession(dir, `${images.url}/cat.png`);
    const page = await open(at(await viewer(dir), { session: HOSTILE }));

    await textOf(page, "h1").toBe(HOSTILE);
    await textOf(page, '[data-role="user"]').toContain(`${MARKUP}\\u001b[2J`);
    await textOf(page, ".attachment").toContain(`${images.url}/cat.png`);
    await expect
      .poll(() => page.locator("main img").evaluateAll((all) => all.map((img) => img.naturalWidth)))
      .toEqual([1]);
    await screenshot(page, "markup");
    for (const [key, list] of [
      ["2", ".waterfall"],
      ["3", "table.recordings"],
    ]) {
      await page.keyboard.press(key);
      await textOf(page, list).toContain("<script>");
    }
    await page.locator("table.recordings a").first().click();
    await textOf(page, ".bodies").toContain("<script>");

    expect(await page.evaluate(() => window.ran)).toBeUndefined();
    expect(images.requests).toEqual([]);
  });

  test("names a damaged file, shows the rest, and gives no rows with a turn missing", async () => {
    const { url, refund } = await sample();
    writeFileSync(join(refund.folder, refund.files.at(-1)), "<<<<<<< HEAD\n");
    const page = await open(at(url, { session: REFUND }));

    await textOf(page, "main .problem").toContain(refund.files.at(-1));
    await countOf(page, ".card.call").toBe(3);
    await page.keyboard.press("d");
    await textOf(page, '[role="alert"]').toContain(refund.files.at(-1));
  });

  test("draws a page at a time of 10,000 recordings, and searches all of them", {
    timeout: 180_000,
  }, async () => {
    const dir = temporaryDir();
    const pool = scriptedSession(dir, "default");
    for (let index = 0; index < 9_000; index++) pool.turn({ input: `Pooled question ${index}` }, "Yes.");
    for (let index = 0; index < 1_000; index++)
      scriptedSession(dir, `suite/test ${index}`).turn({ input: "Which?" }, `Answer-${index}-of-many`);
    const page = await open(at(await viewer(dir), { session: "default", view: "recordings" }));

    await countOf(page, SESSIONS).toBe(200);
    await countOf(page, "table.recordings tbody tr").toBe(200);
    await page.keyboard.press("n");
    await textOf(page, ".pager").toContain("201–400 of 9,000");
    await page.getByLabel("Search sessions").fill("Answer-987-of");
    await textsOf(page, `${SESSIONS} .name`).toEqual(["test 987"]);
  });
});
