// What only a browser shows. The tests share one browser, and one viewer of one project.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { resolveSettings } from "../../src/config/settings.ts";
import { jsonResponse } from "../../src/core/http/exchange.ts";
import { startViewer } from "../../src/server/viewer-server.ts";
import { proxy, temporaryDir, upstream, writeFiles } from "../support/setting.ts";
import { countOf, hasBrowser, screenshot, textOf, textsOf, useBrowser } from "./browser.ts";
import { evaluateIn, INVALID } from "./evaluated.ts";
import { REFUND, refundSession, smallSessions } from "./samples.ts";

const WIDTHS = [800, 1280];
const EIGHT = [
  ...["gpt-4.1", "gpt-4.1-mini", "gpt-5-nano", "claude-sonnet-4-5-20250929", "gemini-2.5-flash"],
  ...["fireworks/llama-v3p3-70b-instruct", "mistral-large", "deepseek-chat"],
];
const REASON = Array.from({ length: 40 }, (_, step) => `Step ${step + 1} of the policy is met.`).join("\n");

/** The last two models tie in score and cost, and the first is demoted for its invalid scores. */
function scoreOfEight(model, order) {
  const place = Math.min(EIGHT.indexOf(model), 6);
  if (place === 0 && order < 4) {
    const metrics = { tone: { score: 0, is_score_valid: false, reason: "No verdict." } };
    return { ...INVALID, reason: REASON, metrics };
  }
  return Number(order >= place);
}

/** Whether a click at its centre would reach it, with no scrolling. */
const isInView = (locator) =>
  locator.evaluate((element) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  });
const inView = (locator) => expect.poll(() => isInView(locator.first()), { timeout: 30_000 });
const overflowOf = (page) => page.locator("main").evaluate((main) => main.scrollWidth - main.clientWidth);

describe.skipIf(!hasBrowser)("the page", { timeout: 60_000 }, () => {
  const open = useBrowser();
  let [root, viewer, refund] = [];
  const show = (route, width = 1280) =>
    open(`${viewer.url}#${new URLSearchParams(route)}`, { viewport: { width, height: 760 } });

  beforeAll(async () => {
    root = mkdtempSync(join(tmpdir(), "respool-"));
    const dir = join(root, "recordings");
    smallSessions(dir);
    refund = refundSession(dir);
    const limited = jsonResponse(429, { error: { message: "Rate limit reached." } });
    refund.exchange(
      { method: "POST", path: "/v1/responses", body: { model: "gpt-5", input: "Rate it." } },
      limited,
    );
    refund.turn({ model: "home-made", input: "Sum it up." }, "Refunded.", 0);
    await evaluateIn(root, { name: "eight", models: EIGHT, scoreOf: scoreOfEight });
    const scoreOf = (model, order) => Number(order % model.length > 0);
    await evaluateIn(root, { name: "thousand", models: EIGHT.slice(0, 2), rows: 1000, scoreOf });
    writeFiles(root, { "respool.config.ts": "export default {}" });
    const settings = await resolveSettings({ dir, config: join(root, "respool.config.ts") });
    viewer = await startViewer(settings, 0, join(root, "eval-results"));
  }, 60_000);
  afterAll(async () => {
    await viewer.close();
    rmSync(root, { recursive: true });
  });

  test("follows an evaluation that is rerun with another ranking, and then one that fails early", async () => {
    const run = (winner, options) =>
      evaluateIn(root, { models: ["old", "new"], scoreOf: (model) => Number(model === winner), ...options });
    await run("old");
    const page = await show({ view: "results", evaluation: "refunds" });
    await textsOf(page, ".grid th.cell").toEqual(["old", "new"]);
    await textOf(page, "h1 .badge").toBe("passed");
    const firstAt = await page.locator(".results time").getAttribute("datetime");

    await run("new", { passedThreshold: 0.5 });
    await textOf(page, "h1 .badge").toBe("failed");
    await textsOf(page, ".grid th.cell").toEqual(["new", "old"]);
    await textsOf(page, ".grid tbody tr:first-child .score").toEqual(["1.00", "0.00"]);
    await textOf(page, ".standings tbody td").toContain("new");
    expect((await page.locator(".results time").getAttribute("datetime")) > firstAt).toBe(true);

    await run("new", { numRuns: 0 });
    await textOf(page, "h1 .badge").toBe("unfinished");
    await textOf(page, ".results").toContain("numRuns");
    rmSync(join(root, "eval-results/refunds"), { recursive: true });
    await textOf(page, ".problem").toContain("holds no such evaluation");
  });

  test("names a config that is broken, and follows its prices once it is mended", async () => {
    const page = await show({ session: REFUND, view: "timeline" });
    await textOf(page, "main header").toContain("no price for 1 call to home-made");
    writeFiles(root, { "respool.config.ts": "{" });
    await textOf(page, "aside .problem").toContain("respool.config.ts");
    writeFiles(root, {
      "respool.config.ts": 'export default { prices: { "home-made": { input: 1, output: 1 } } }',
    });
    await textOf(page, ".waterfall li:last-child").toMatch(/unknown\s+\$0\.0/);
    writeFiles(root, { "respool.config.ts": "export default {}" });
  });

  test("folds a long reason beside its error, and explains an invalid metric and a demotion", async () => {
    const page = await show({ view: "results", evaluation: "eight", row: "order-0", model: EIGHT[0] });
    await textOf(page, ".reason").toMatch(/timed out\.\nStep 1 .*\nStep 2 (.*\n)+Step 6 .*\nShow more/);
    await textOf(page, ".reasons .label").toMatch(/tone · invalid/i);
    await textOf(page, ".standings").toContain("Ranked as 66.7%");
    await screenshot(page, "results-open-cell-1280");
  });

  describe.for(WIDTHS)("at %i px", (width) => {
    test("keeps eight models readable, and each in sight on the chart", async () => {
      const page = await show({ view: "results", evaluation: "eight" }, width);
      await countOf(page, ".grid th.cell").toBe(8);
      await screenshot(page, `results-eight-models-${width}`);
      await page.locator(".cost-chart").scrollIntoViewIfNeeded();
      for (const point of await page.locator(".point").all()) expect(await isInView(point)).toBe(true);
      const widths = await page.locator(".grid th").evaluateAll((all) => all.map((one) => one.offsetWidth));
      expect([widths[0] >= 200, Math.min(...widths) >= 80, await overflowOf(page)]).toEqual([true, true, 0]);
      await page.locator(".filters").evaluate((filters) => filters.scrollIntoView());
      await screenshot(page, `results-eight-models-grid-${width}`);

      await page.goto(`${page.url()}&row=order-9&model=deepseek-chat`);
      await inView(page.locator(".opened .truth")).toBe(true);
      await inView(page.locator('[aria-expanded="true"] .score')).toBe(true);
    });

    test("opens a link to a cell far down and outside the filter, under its headings", async () => {
      const cell = { row: "order-901", model: "gpt-4.1" };
      const page = await show({ view: "results", evaluation: "thousand", filter: "losses", ...cell }, width);
      for (const part of [".opened .answer", '[aria-expanded="true"] .score', ".grid th.cell"])
        await inView(page.locator(part)).toBe(true);
      await screenshot(page, `results-1000-rows-link-${width}`);

      await page.getByLabel("Model to filter by").selectOption("gpt-4.1-mini");
      await countOf(page, ".grid tbody tr").toBe(84);
      await page.getByRole("link", { name: "All rows" }).click();
      await textOf(page, ".pager").toContain("of 1,000");
      await screenshot(page, `results-1000-rows-${width}`);
      await page.getByLabel("Find a row").pressSequentially("order-777");
      await textsOf(page, ".grid tbody .path").toEqual(["order-777"]);
    });

    test("fits a session's screens", async () => {
      const page = await show({}, width);
      for (const [name, route, drawn] of [
        ["home", {}, "tbody tr"],
        ["conversation", { session: REFUND }, ".call"],
        ["timeline", { session: REFUND, view: "timeline" }, ".bar.failed"],
        ["recordings", { session: REFUND, view: "recordings" }, ".recordings td"],
        ["raw", { session: REFUND, view: "recordings", file: refund.files[0] }, ".bodies"],
      ]) {
        await page.goto(`${viewer.url}#${new URLSearchParams(route)}`);
        await countOf(page, drawn).toBeGreaterThan(0);
        expect(await overflowOf(page), name).toBe(0);
        await screenshot(page, `${name}-${width}`);
      }
    });

    test("lets a miss be clicked, and keeps it while its proxy stops and another starts", async () => {
      const [dir, request] = [temporaryDir(), { model: "gpt-5", input: "Where is order 41?" }];
      const ask = async (target, instructions) => (await target.post({ ...request, instructions })).text();
      await ask(await proxy({ dir, upstream: (await upstream()).url }), "Answer in English.");
      const strict = await proxy({ dir });
      await ask(strict, "Answer in English.");
      await ask(strict, "Answer\u200b in French.");
      const { port, origin } = new URL(strict.url);
      const page = await open(`${origin}/_respool/ui#view=live`, { viewport: { width, height: 760 } });
      const link = page.getByRole("link", { name: "Differs at" });
      await inView(link).toBe(true);
      await link.click();
      await textsOf(page, ".difference ins").toEqual(["\\u200b", "French"]);
      await textOf(page, ".unseen").toContain("a zero-width space");
      await screenshot(page, `live-miss-${width}`);

      await strict.close({ passed: false });
      await textOf(page, 'main [role="status"]').toContain("The proxy has stopped");
      await page.keyboard.press("r");
      await ask(await proxy({ dir, port: Number(port) }), "Answer in Dutch.");
      await textsOf(page, ".traffic .badge").toEqual(["miss"]);
      await textOf(page, ".explained").toMatch(/French.*To record it/s);
    });
  });
});
