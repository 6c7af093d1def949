import * as fs from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { resolveSettings } from "../../src/config/settings.ts";
import { LARGE_SESSION, Store } from "../../src/store/store.ts";
import { checkSession } from "../../src/upkeep/check/check-session.ts";
import { findTargets } from "../../src/upkeep/check/targets.ts";
import { importSession } from "../../src/upkeep/import/import-session.ts";
import { remove, stampsOf } from "../../src/upkeep/prune/removal.ts";
import { rekeySession } from "../../src/upkeep/rekey/rekey-session.ts";
import { asking } from "../support/cycle.ts";
import { responseFor, says } from "../support/replies.ts";
import { everythingIn, proxy, recordingsIn, temporaryDir, upstream } from "../support/setting.ts";

const TOKEN = "correct-horse-battery-staple";

async function shop(questions, rules = {}) {
  const dir = temporaryDir();
  const { url } = await upstream();
  const store = new Store(dir);
  const [session, path] = [store.session("shop"), join(dir, "shop/transcript.md")];
  const run = async (asked, { passed = true, ...options } = {}) => {
    const started = await proxy({ dir, session: "shop", upstream: url, ...rules, ...options });
    for (const question of asked) await asking(question)(started);
    await started.close({ passed });
  };
  await run(questions);
  const edit = (file, change) => fs.writeFileSync(file, change(fs.readFileSync(file, "utf8")));
  return {
    dir,
    store,
    session,
    path,
    run,
    edit,
    text: () => fs.readFileSync(path, "utf8"),
    editAnswer: () => edit(join(dir, recordingsIn(dir)[0]), (text) => text.replaceAll("Answer", "Edited")),
    problems: async (more = {}) =>
      (await checkSession(findTargets(store, [])[0], { ...rules, ...more }, {})).problems.map(
        ({ kind }) => kind,
      ),
    rekey: (more = {}, dryRun = false) => rekeySession(session, { ...rules, ...more }, { dryRun }),
  };
}

test("a changed question shows the new answer in the old one's place, and a failed record changes nothing", async () => {
  const { run, text, problems } = await shop(["one"]);
  const before = text();
  await run(["two"]);
  expect(text()).toBe(before.replace(" one\n", " two\n").replace("Answer 1", "Answer 2"));
  await run(["two"], { mode: "record", passed: false });
  expect(text()).toContain("Answer 2");
  expect(await problems()).toEqual([]);
});

test("a replay leaves a CRLF checkout alone, with other values and in another order", async () => {
  const { dir, path, run, edit, editAnswer, problems } = await shop(["on 2026-01-01", "two"], {
    variables: { date: "date" },
  });
  edit(path, (text) => `\ufeff${text.replaceAll("\n", " \r\n")}\r\n`);
  const before = everythingIn(dir);
  await run(["two", "on 2026-02-02"]);
  expect(everythingIn(dir)).toBe(before);
  expect(await problems()).toEqual([]);
  editAnswer();
  expect(await problems()).toEqual(["transcript"]);
});

test("after an edit, strict and a dry run write nothing, and auto catches up", async () => {
  const { run, text, editAnswer, rekey, problems } = await shop(["one"]);
  await sleep(60);
  editAnswer();
  await run(["one"], { mode: "strict" });
  expect(await rekey({}, true)).toMatchObject({ transcript: true });
  expect(text()).not.toContain("Edited");
  await run(["one"]);
  expect(text()).toContain("Edited 1");
  expect(await problems()).toEqual([]);
});

test("a session without one passes check and gets none from a replay, but from rekey", async () => {
  const { path, run, text, rekey, problems } = await shop(["one"]);
  const before = text();
  fs.rmSync(path);
  await run(["one"]);
  expect([fs.existsSync(path), await problems()]).toEqual([false, []]);
  await rekey();
  expect(text()).toBe(before);
});

test("rekey takes a new secret out of it", async () => {
  const { dir, text, rekey, problems } = await shop([`use ${TOKEN}`]);
  const rules = { secrets: [TOKEN] };
  expect(await problems(rules)).toEqual(["secret"]);
  await rekey(rules);
  expect(text()).toContain("use [redacted");
  expect(everythingIn(dir)).not.toContain(TOKEN);
  expect([await problems(rules), await problems()]).toEqual([[], []]);
});

test("it follows a prune, and goes with its session's last recording", async () => {
  const { dir, store, session, text } = await shop(["one", "two"]);
  const pruneFirst = () =>
    remove(store, {
      session,
      reason: "unused",
      files: session.files().slice(0, 1),
      stamps: stampsOf(session),
    });
  await pruneFirst();
  expect(text().match(/Answer \d/g)).toEqual(["Answer 2"]);
  await pruneFirst();
  expect(fs.readdirSync(dir)).toEqual([".gitattributes", ".trash"]);
});

test("it follows an import", async () => {
  const { dir, text, problems } = await shop(["one"]);
  const [har, body] = [join(temporaryDir(), "a.har"), { model: "gpt-5", input: "imported" }];
  const headers = [{ name: "content-type", value: "application/json" }];
  const json = (value) => ({ mimeType: "application/json", text: JSON.stringify(value) });
  const entry = {
    request: { method: "POST", url: "https://api.openai.com/v1/responses", headers, postData: json(body) },
    response: { status: 200, headers, content: json(responseFor(body, [says("From a cassette")])) },
  };
  fs.writeFileSync(har, JSON.stringify({ log: { entries: [entry] } }));
  await importSession("shop", [har], await resolveSettings({ dir, config: false }));
  expect(text()).toContain("From a cassette");
  expect(await problems()).toEqual([]);
});

test("a session too large for one page gets a note, and a new recording waits for no other to be read", async () => {
  const { dir, session, run, text } = await shop(["one"]);
  const copies = Array.from(
    { length: LARGE_SESSION },
    (_, index) => `copy.${`${index}`.padStart(20, "0")}.json`,
  );
  for (const file of copies)
    fs.writeFileSync(join(dir, "shop", file), "A file that is read would count as damaged.");
  await run(["two"], { passed: false });
  expect(text()).toContain("too many for one page");

  for (const file of copies) session.erase(file);
  await run(["one", "two"]);
  expect(text()).toContain("two");
});
