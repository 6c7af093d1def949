// The page while things change under it, and on recordings that are awkward to show.
import { randomBytes } from "node:crypto";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { jsonResponse } from "../../src/core/http/exchange.ts";
import { respool, testWithSignals } from "../support/cli.ts";
import { calls, reasons, responseFor, says } from "../support/replies.ts";
import { temporaryDir, upstream } from "../support/setting.ts";
import { sendError } from "../support/upstream.ts";
import { COMMANDS, countOf, hasBrowser, screenshot, served, textOf, textsOf, useBrowser } from "./browser.ts";
import { PIXEL, resultOf, scriptedSession } from "./recorded.ts";
import { REFUND, refundSession, smallSessions } from "./samples.ts";

const SESSIONS = 'a[data-list="sessions"]';
const TWO_PIXELS = "data:image/gif;base64,R0lGODlhAgABAIAAAAAAAP///ywAAAAAAgABAAACAgQKADs=";
const PATIENT = { timeout: 30_000 };

const post = (path, body) => ({ method: "POST", path, body });
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

function longSession(dir, name, turns) {
  const session = scriptedSession(dir, name);
  let input = [];
  for (let turn = 1; turn <= turns; turn++)
    input = session.turn(
      { input: [...input, { role: "user", content: `Question ${turn}` }] },
      `Answer ${turn}`,
    );
}

describe.skipIf(!hasBrowser)("the page", { timeout: 60_000 }, () => {
  const open = useBrowser();

  describe.for(COMMANDS)("served by %s", (command) => {
    test("gives this proxy's base URL when nothing is recorded, with its token", async () => {
      const proxy = await served(command, temporaryDir(), ["--token", "a-token-of-sixteen-letters"]);
      if (command === "serve") await expect.poll(() => proxy.output.stderr).toContain("viewer at");
      const page = await open(/viewer at (\S+)/.exec(proxy.output.stderr)?.[1] ?? proxy.at());
      await textOf(page, "main .empty").toContain(`OPENAI_BASE_URL=${proxy.url}\n`);
      await screenshot(page, "empty");
    });

    test("lists the requests from before it was opened, and the last 100 of 150 misses", async () => {
      const dir = temporaryDir();
      const recorder = await served(command, dir, ["--upstream", (await upstream()).url]);
      await recorder.ask({ input: "Early" });
      await textsOf(await open(recorder.at({ view: "live" })), "table.traffic .badge").toEqual(["recorded"]);

      const strict = await served(command, dir);
      for (let number = 1; number <= 150; number++) await strict.ask({ input: `Late ${number}` });
      const page = await open(strict.at({ view: "live" }));
      await countOf(page, "table.traffic .badge.miss").toBe(100);
      await page.keyboard.press("]");
      await textOf(page, ".explained").toContain("Late 150");
      await page.locator('a[data-list="items"]').last().click();
      await textOf(page, ".explained").toContain("Late 51");
    });

    test("shows the status of a call that failed, and why nothing was stored", async () => {
      const dir = temporaryDir();
      const live = await upstream(({ body, response }) =>
        body.input === "fine" ? "Yes." : sendError(response, Number(body.input)),
      );
      const proxy = await served(command, dir, [
        "--upstream",
        live.url,
        "--fault",
        "429",
        "--repeat",
        "cycle",
      ]);
      for (const input of ["fine", "fine", "401", "429", "500"]) await proxy.ask({ input });
      await live.close();
      await proxy.ask({ input: "down" });

      const page = await open(proxy.at({ view: "live" }));
      await textsOf(page, ".traffic .status").toEqual(["502", "500", "429", "401", "429", "200"]);
      await textsOf(page, ".traffic .note").toEqual([
        "Not stored: could not reach the upstream",
        ...[500, 429, 401].map((status) => `Not stored: answered ${status}`),
        'The fault "429" took the replay\'s place',
      ]);
      await screenshot(page, "traffic");
    });

    test("keeps up with a call every 0.4 s", async () => {
      const proxy = await served(command, temporaryDir(), ["--upstream", (await upstream()).url]);
      const page = await open(proxy.at());
      await textOf(page, "h1").toBe("Recordings");
      let number = 0;
      const calling = setInterval(() => proxy.ask({ input: "Hi" }, `s${number++}`).catch(() => {}), 400);
      await countOf(page, SESSIONS)
        .toBeGreaterThan(2)
        .finally(() => clearInterval(calling));
    });

    testWithSignals(
      "is not live while the proxy is suspended, and follows it to another folder",
      async () => {
        const [before, after] = [temporaryDir(), temporaryDir()];
        refundSession(before);
        smallSessions(after);
        const first = await served(command, before);
        await first.ask({ input: "Missed before" });
        const page = await open(first.at({ view: "live" }));
        await countOf(page, ".dot.on, table.traffic .badge").toBe(2);

        first.child.kill("SIGSTOP");
        await countOf(page, ".dot.on").toBe(0);
        await textOf(page, "aside .problem").toContain("does not answer");
        first.child.kill("SIGKILL");
        await first.done;

        await served(command, after, ["--port", new URL(first.url).port]);
        await countOf(page, SESSIONS).toBe(3);
        await countOf(page, ".dot.on").toBe(1);
        await countOf(page, "table.traffic, aside .problem").toBe(0);
        await page.keyboard.press("?");
        await textOf(page, "main .path").toBe(after);
      },
    );

    test("shows the right image after the recording before it is deleted", async () => {
      const dir = temporaryDir();
      const session = scriptedSession(dir, "images");
      for (const image_url of [PIXEL, TWO_PIXELS])
        session.turn({ input: [{ role: "user", content: [{ type: "input_image", image_url }] }] }, "Seen.");
      const page = await open((await served(command, dir)).at({ session: "images" }));
      const widths = () =>
        expect.poll(
          () => page.locator("main img").evaluateAll((all) => all.map((img) => img.naturalWidth)),
          PATIENT,
        );
      await widths().toEqual([1, 2]);
      rmSync(join(session.folder, session.files[0]));
      await widths().toEqual([2]);
    });

    test("downloads the rows that `export` writes after a secret is added", async () => {
      const dir = temporaryDir();
      refundSession(dir).edit(0, (text) => text.replaceAll("nine days late", "with correct-horse-battery"));
      const env = { ACME_TOKEN: "correct-horse-battery" };
      const page = await open((await served(command, dir, [], env)).at({ session: REFUND }));
      const download = page.waitForEvent("download");
      await page.getByRole("button", { name: "Download rows" }).click();

      const { stdout } = await respool(["export", REFUND, "--format", "rows", "--dir", dir], {
        cwd: dir,
        env,
      });
      expect(stdout).toContain("with [redacted]");
      expect(readFileSync(await (await download).path(), "utf8")).toBe(stdout);
    });
  });

  // Both commands serve the same page from the same routes, so one of them is enough for how it draws.
  test("shows an edited reply in every view, and forgets an error once its file is repaired", async () => {
    const dir = temporaryDir();
    const session = scriptedSession(dir, "edited");
    const answering = (text, total_tokens) => {
      const usage = { input_tokens: 1, output_tokens: total_tokens - 1, total_tokens };
      return jsonResponse(200, { ...responseFor({ model: "gpt-5" }, [says(text)]), usage });
    };
    session.exchange(post("/v1/responses", { model: "gpt-5", input: "Colour?" }), answering("Red", 11));
    const page = await open((await served("serve", dir)).at({ session: "edited" }));
    await textOf(page, ".steps").toContain("Red");

    session.edit(0, (text) => `<<<<<<< HEAD\n${text}`);
    await textOf(page, "main .problem").toContain("Damaged");
    await page.keyboard.press("d");
    await countOf(page, 'main [role="alert"]').toBe(1);
    session.edit(0, (text) =>
      JSON.stringify({ ...JSON.parse(text.slice(text.indexOf("{"))), response: answering("Blue", 77) }),
    );
    await page.keyboard.press("r");

    await countOf(page, ".problem").toBe(0);
    for (const place of [SESSIONS, "main header"]) await textOf(page, place).toContain("77 tokens");
    for (const [key, view] of [
      ["2", ".waterfall"],
      ["3", "table.recordings"],
      ["1", ".steps"],
    ]) {
      await page.keyboard.press(key);
      await textOf(page, view).toContain("Blue");
    }
  });

  test("finds and marks escaped text, a shell command, a patch, and a phrase across a line break", async () => {
    const dir = temporaryDir();
    const session = scriptedSession(dir, "work");
    const weather = calls("weather");
    const shell = { type: "shell_call", call_id: "c1", action: { commands: ["rsync -av dist/"] } };
    const patch = {
      type: "apply_patch_call",
      call_id: "c2",
      operation: { diff: "-old line\n+frobnicate()" },
    };
    const input = session.turn({ input: "Go" }, [weather, shell, patch]);
    const result = `{"id": 12345678901234567891, "note": "{\\"city\\": \\"K\\\\u00f6ln\\"}", "city": "M\\u00fcnchen"}`;
    session.turn(
      { input: [...input, resultOf(weather, result)] },
      `${"Filler.\n".repeat(200)}late\ndelivery`,
    );
    smallSessions(dir);
    const page = await open((await served("serve", dir)).at());

    for (const [query, marked] of [
      ["münchen", "München"],
      ["Köln", "K\\\\u00f6ln"],
      ['"rsync -av"', "rsync -av"],
      ['"line +frobnicate()"', "line\\n+frobnicate()"],
      ['"late delivery"', "late\ndelivery"],
    ]) {
      await page.getByLabel("Search sessions").fill(query);
      await expect.poll(() => page.locator(`${SESSIONS} mark`).allTextContents(), PATIENT).toEqual([marked]);
      await page.locator(SESSIONS).click();
      await textsOf(page, "main mark").toEqual([marked]);
      await expect
        .poll(
          () => page.locator("main mark").evaluate((mark) => mark.getBoundingClientRect().bottom),
          PATIENT,
        )
        .toBeLessThanOrEqual(761);
      if (query === "münchen") await screenshot(page, "search");
    }
  });

  test("counts a polled response's time and tokens once, and tools that overlap once", async () => {
    const dir = temporaryDir();
    const polled = scriptedSession(dir, "polled");
    const body = { model: "gpt-5", input: "Think", background: true };
    const done = responseFor(body, [says("Thought.")]);
    const queued = { ...done, status: "queued", output: [], usage: null };
    polled.exchange(post("/v1/responses", body), jsonResponse(200, queued), 200);
    for (const state of [queued, done, done]) {
      polled.wait(3700);
      polled.exchange({ method: "GET", path: `/v1/responses/${done.id}` }, jsonResponse(200, state), 100);
    }
    const tools = scriptedSession(dir, "tools");
    const made = ["slow", "also_slow", "instant"].map((name) => calls(name));
    const input = tools.turn({ input: "Go" }, made, 1000);
    tools.tool("slow", {}, { output: "ok" }, 3000);
    tools.wait(-3000);
    tools.tool("also_slow", {}, { output: "ok" }, 2000);
    tools.wait(1005);
    tools.turn({ input: [...input, ...made.map((call) => resultOf(call, "ok"))] }, "Done.", 1000);
    const proxy = await served("serve", dir);

    const page = await open(proxy.at({ session: "polled", view: "timeline" }));
    await textsOf(page, ".legend strong").toEqual(["7.8 s", "100 ms"]);
    await textOf(page, ".waterfall").toContain("Thought.");
    await textOf(page, "main header").toContain(`${done.usage.total_tokens} tokens`);
    await page.keyboard.press("3");
    await textsOf(page, "td.number:nth-child(3)").toEqual(["", "", `${done.usage.total_tokens}`, ""]);

    await page.goto(proxy.at({ session: "tools", view: "timeline" }));
    await textsOf(page, ".legend strong").toEqual(["2.0 s", "3.0 s", "5 ms"]);
  });

  test("is walked by keyboard, and Back finds the place again", async () => {
    const dir = temporaryDir();
    longSession(dir, "a", 18);
    for (let number = 100; number < 305; number++)
      scriptedSession(dir, `b${number}`).turn({ input: "Hi" }, "Hi");
    const proxy = await served("serve", dir);
    const page = await open(proxy.at());
    await countOf(page, SESSIONS).toBe(200);

    await page.keyboard.press("j");
    await textOf(page, ".steps").toContain("Answer 18");
    await page.keyboard.press("PageDown");
    await expect
      .poll(() => page.locator("main").evaluate((main) => main.scrollTop), PATIENT)
      .toBeGreaterThan(500);

    const link = page.getByRole("link", { name: "Turn 12" });
    await link.evaluate((element) => element.scrollIntoView({ block: "center", behavior: "instant" }));
    await link.click({ trial: true });
    const { y } = await link.boundingBox();
    await link.click();
    await textOf(page, ".bodies").toContain("Question 12");
    await page.goBack();
    await expect.poll(async () => (await link.boundingBox()).y, PATIENT).toBeCloseTo(y, -1);

    await page.keyboard.press("Enter");
    await textOf(page, "main .path").toContain("question-12.");
    await page.keyboard.press("]");
    await textOf(page, "main .path").toContain("question-13.");
    await page.keyboard.press("[");
    await textOf(page, "main .path").toContain("question-12.");

    await page.locator(SESSIONS).last().click();
    await textOf(page, "h1").toBe("b298");
    await countOf(page, SESSIONS).toBe(206);
    await page.keyboard.press("j");
    await page.keyboard.press("j");
    await textOf(page, "h1").toBe("b300");
  });

  test("shows batch embeddings, errors, citations, both halves of reasoning, and prose after a blob", async () => {
    const dir = temporaryDir();
    const session = scriptedSession(dir, "kinds");
    const thought = { ...reasons("In short."), content: [{ type: "reasoning_text", text: "At length." }] };
    const cited = says("Thirty days.");
    cited.content[0].annotations = [
      { type: "file_citation", file_id: "file-1", filename: "policy.pdf", index: 3 },
    ];
    const read = calls("read");
    const input = session.turn({ input: "How long?" }, [thought, cited, read]);
    const output = { text: `${randomBytes(900).toString("base64")} Prose at the end.` };
    const refusal = (message) => jsonResponse(400, { error: { message } });
    const next = { model: "gpt-5", input: [...input, resultOf(read, output)] };
    session.exchange(post("/v1/responses", next), refusal("Too long."));
    const embed = (texts) => post("/v1/embeddings", { model: "text-embedding-3-small", input: texts });
    session.exchange(
      embed(["First text", "Second text"]),
      jsonResponse(200, { data: [{ embedding: [0.1] }] }),
    );
    session.exchange(embed([]), refusal("Empty input."));
    const page = await open((await served("serve", dir)).at({ session: "kinds" }), {
      viewport: { width: 1280, height: 1000 },
    });

    for (const text of [
      "In short.",
      "At length.",
      "Cites: policy.pdf",
      "Prose at the end.",
      "First text",
      "Second text",
    ])
      await textOf(page, ".steps").toContain(text);
    await textsOf(page, ".steps .problem").toEqual(["failed (400): Too long.", "failed (400): Empty input."]);
    await screenshot(page, "kinds");
  });

  test("shows numbers as they were written, and events at 900 px", async () => {
    const dir = temporaryDir();
    const proxy = await served("serve", dir, [
      "--upstream",
      (
        await upstream(({ response }) => {
          response.writeHead(200, { "content-type": "application/json" });
          response.end('{"order":12345678901234567891,"price":19.90}');
        })
      ).url,
    ]);
    const body = '{"seeds":[12345678901234567891,-12345678901234567892]}';
    await fetch(`${proxy.url}/orders`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body,
    });
    const { files } = refundSession(dir);
    const page = await open(proxy.at({ session: "default", view: "recordings" }), {
      viewport: { width: 900, height: 700 },
    });
    await page.locator("table.recordings a").click();
    await expect
      .poll(
        async () =>
          (await page.locator(".bodies pre").allInnerTexts()).map((text) => text.replace(/\s/g, "")),
        PATIENT,
      )
      .toEqual([body, '{"order":12345678901234567891,"price":19.90}']);

    await page.goto(proxy.at({ session: REFUND, view: "recordings", file: files.at(-1), part: "events" }));
    const delta = page.locator(".events summary", { hasText: "output_text.delta" }).first();
    await delta.waitFor();
    expect(
      await delta
        .locator("span")
        .evaluateAll((all) => all.filter((one) => one.scrollWidth > one.clientWidth).length),
    ).toBe(0);
    await screenshot(page, "events");
  });

  test("folds the turns that both requests share", async () => {
    const dir = temporaryDir();
    const history = times(36, (index) => ({
      role: index % 2 ? "assistant" : "user",
      content: `Line ${index}.`,
    }));
    const ending = (content) => ({ input: [...history, { role: "user", content }] });
    await (await served("serve", dir, ["--upstream", (await upstream()).url])).ask(ending("Say yes"));
    const strict = await served("serve", dir);
    await strict.ask(ending("Say no"));
    const page = await open(strict.at({ view: "live", miss: 1 }));

    await page.getByText("Both requests").click();
    await textsOf(page, ".whole ins").toEqual(["no"]);
    await textOf(page, ".whole").not.toContain("Line 17.");
    await screenshot(page, "both-requests");
    await page.getByText(/\d+ unchanged lines/).click();
    await textOf(page, ".whole").toContain("Line 17.");
  });
});
