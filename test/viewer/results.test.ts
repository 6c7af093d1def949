import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { ahaJudge, runEvaluation } from "../../src/evals/index.ts";
import { CLI, startNode } from "../support/cli.ts";
import { answersIn, asks, liveProvider, scored } from "../support/evaluation.ts";
import { temporaryDir, writeFiles } from "../support/setting.ts";
import { countOf, hasBrowser, screenshot, textOf, textsOf, useBrowser, viewer } from "./browser.ts";

const ORDERS = Array.from({ length: 30 }, (_, index) => 41 + index);
const inputRows = ORDERS.map((order) =>
  asks(`Order ${order} came ${order - 32} days late. Can I get a refund?`, {
    ground_truth: `Yes. Order ${order} was over a week late, so I have refunded it in full.`,
    input_metadata: { row_id: `order-${order}` },
  }),
);
const REASONS = {
  worse:
    "The policy refunds any order that is over a week late. One answer refunds it, and the other refuses.",
  better: "Both refund the order, and one also says when the money will arrive.",
};

/** Three scripted models against a baseline, after the smallest has begun to refuse more. */
async function evaluated() {
  const root = temporaryDir();
  const refusesEvery = { "gpt-4.1": 15, "gpt-4.1-mini": 6, "gpt-4.1-nano": 5 };
  await liveProvider(({ body }) => {
    const [a, b] = answersIn(body) ?? [];
    if (a)
      return `${REASONS[/Sorry/.test(a + b) ? "worse" : "better"]} [[${a.length > b.length ? "A>B" : "B>A"}]]`;
    const order = Number(/\d+/.exec(body.messages[0].content));
    const refuses = order % 5 === 0 && body.model.endsWith("nano");
    return refuses || order % refusesEvery[body.model] === 0
      ? "Sorry, we do not refund late orders."
      : `Yes. Order ${order} was over a week late, so I have refunded it. The money arrives within three days.`;
  });
  const completionParams = Object.keys(refusesEvery).map((model) => ({ model }));
  const run = () =>
    runEvaluation({ inputRows, completionParams, baseline: true }, ahaJudge, {
      root,
      name: "refunds",
      log() {},
    });
  await run();
  refusesEvery["gpt-4.1-nano"] = 2;
  await expect(run()).rejects.toThrow("worse than its baseline");
  return root;
}

test("a mistyped --results gets a warning", async () => {
  const { output } = startNode([CLI, "ui", "--port", "0", "--results", "eval-reslts"], {
    cwd: temporaryDir(),
  });
  await expect
    .poll(() => output.stderr, { timeout: 30_000 })
    .toMatch(/eval-reslts does not exist.*--results/);
});

describe.skipIf(!hasBrowser)("results in a browser", () => {
  const open = useBrowser();

  test("draws the leaderboard, filters the grid, and opens an answer beside the ground truth", async () => {
    const page = await open(await viewer(await evaluated()), { viewport: { width: 1440, height: 800 } });
    await textOf(page, ".live-link").toMatch(/Evaluations\s+1 failed/);
    await page.keyboard.press("e");

    await textOf(page, ".problem").toContain("gpt-4.1-nano is worse than its baseline");
    await textsOf(page, ".standings strong").toEqual(["81.0%", "73.8%", "42.9%"]);
    const [track, dot] = await Promise.all(
      [".interval", ".interval circle"].map((part) => page.locator(part).first().boundingBox()),
    );
    expect((dot.x + dot.width / 2 - track.x) / track.width).toBeCloseTo(0.81, 1);
    const [dear, , cheap] = await Promise.all(
      (await page.locator(".point circle").all()).map((point) => point.boundingBox()),
    );
    expect([dear.x > cheap.x, dear.y < cheap.y]).toEqual([true, true]);

    for (const [filter, count] of [
      ["All rows", 30],
      ["Losses", 18],
      ["Flips", 12],
    ]) {
      await page.getByRole("link", { name: filter }).click();
      await countOf(page, ".grid tbody tr").toBe(count);
    }
    await page.getByRole("link", { name: "0.86 → 0.14" }).first().click();
    await page.reload();
    await textOf(page, ".opened .answer").toContain("Sorry, we do not refund");
    await textOf(page, ".opened .truth").toContain("Order 42 was over a week late");
    await textOf(page, ".opened .reasons").toContain(REASONS.worse);
    const [answer, truth] = await Promise.all(
      [".answer", ".truth"].map((part) => page.locator(part).boundingBox()),
    );
    expect([truth.y, truth.x > answer.x + answer.width]).toEqual([answer.y, true]);
    await screenshot(page, "results");
  });

  test("markup stays text, release 0.1's results open, and a damaged or unknown one is named", async () => {
    const [root, markup] = [temporaryDir(), "<img src=x onerror=alert(1)>"];
    const results = join(root, "elsewhere");
    const messages = [...asks(markup).messages, { role: "assistant", content: markup }];
    await runEvaluation(
      { inputRows: [{ messages }], outputDir: join(results, "a") },
      (row) => scored(row, 1),
      { name: markup, log() {} },
    );
    const oldRow = scored(
      asks("Old", { input_metadata: { row_id: "r", completion_params: { model: "m" } } }),
      0,
    );
    writeFiles(results, {
      "b/leaderboard.json": JSON.stringify({
        name: "old",
        models: [{ model: "m", winRate: 0, interval: [0, 0] }],
      }),
      "b/rows.jsonl": JSON.stringify(oldRow),
      "c/leaderboard.json": "{",
    });
    const url = await viewer(root, "--results", results);
    const page = await open(`${url}#view=results`);

    await textsOf(page, "td > a").toEqual([markup, "old", "c"]);
    await page.getByRole("link", { name: markup }).click();
    await page.locator(".grid .score").click();
    await textOf(page, ".opened .answer").toContain(markup);
    await countOf(page, "main img").toBe(0);

    await page.goto(`${url}#view=results&evaluation=b`);
    await textsOf(page, ".grid .loss").toEqual(["0.00"]);
    writeFileSync(join(results, "b/rows.jsonl"), JSON.stringify(scored(oldRow, 1)));
    await textsOf(page, ".grid .win").toEqual(["1.00"]);

    await page.goto(`${url}#view=results&evaluation=c`);
    await textOf(page, ".problem").toMatch(/Cannot read .*leaderboard.json.*Run the evaluation again/);
    await page.goto(`${url}#view=results&evaluation=../elsewhere/a`);
    await textOf(page, ".problem").toContain("holds no such evaluation");
  });
});
