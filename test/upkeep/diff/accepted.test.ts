import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { respool } from "../../support/cli.ts";
import { calls } from "../../support/replies.ts";
import { FIXED, PROMPT, repository } from "./support.ts";

const ACCEPT = { keep: true, mode: "accept" };
const REFRESH = { keep: true, refresh: "accepted" };
const TYPO = [{ words: [{ removed: "breif", added: "brief" }] }];

/** Two turns in the pool. The second sends the history, or names it. */
const chat = (instructions, isChained) => ({
  async default(ask) {
    const [hello, more] = ["Hello", "More"].map((content) => ({ role: "user", content }));
    const { id, output } = await ask({ instructions, input: [hello] });
    const history = isChained
      ? { previous_response_id: id, input: [more] }
      : { input: [hello, ...output, more] };
    await ask({ instructions, ...history });
  },
});

function expectCountedOnce({ sessions, spending }, expected) {
  expect(sessions).toEqual([{ session: "default", ...expected }]);
  expect(spending.before.tokens).toBeGreaterThan(0);
  expect(spending.after.tokens / spending.before.tokens).toBeCloseTo(1, 1);
}

test.each([
  { isChained: false, answer: "Ho" },
  { isChained: false, answer: "Hi" },
  { isChained: true, answer: "Ho" },
])("a pool counts a conversation once through accept and refresh: %o", async ({ isChained, answer }) => {
  const { record, commit, json, git, cwd } = repository();
  const gate = async () => (await respool(["check", "--no-accepted"], { cwd })).code;
  await record(() => "Hi", chat(PROMPT, isChained));
  commit();
  git("tag", "base");

  await record(() => "", chat(FIXED, isChained), ACCEPT);
  const accepted = await json();
  expect(accepted.changes).toMatchObject(TYPO);
  expectCountedOnce(accepted, { result: "same", aspects: [], accepted: 2 });
  expect(await gate()).toBe(1);
  commit();

  await record(() => answer, chat(FIXED, isChained), REFRESH);
  const verdict =
    answer === "Hi" ? { result: "same", aspects: [] } : { result: "reworded", aspects: ["text"] };
  const [refreshed, sinceBase] = [await json(), await json(["base"])];
  expect(refreshed.changes).toEqual([]);
  expect(sinceBase.changes).toMatchObject(TYPO);
  for (const diff of [refreshed, sinceBase]) expectCountedOnce(diff, verdict);
  expect(await gate()).toBe(0);
});

test("a second accepted edit is compared with the first", async () => {
  const { record, commit, json } = repository();
  await record(() => "Hi", chat(PROMPT));
  await record(() => "", chat(FIXED), ACCEPT);
  commit();
  await record(() => "", chat(FIXED.replace("kind", "nice")), ACCEPT);
  const diff = await json();
  expect(diff.changes).toMatchObject([{ words: [{ removed: "kind", added: "nice" }] }]);
  expectCountedOnce(diff, { result: "same", aspects: [], accepted: 2 });
});

test("a conversation that is accepted only in part is no new one", async () => {
  const { record, commit, json } = repository();
  await record(() => "Hi", chat(PROMPT));
  commit();
  const firstTurn = (ask) => ask({ instructions: FIXED, input: [{ role: "user", content: "Hello" }] });
  await record(() => "", { default: firstTurn }, ACCEPT);
  expectCountedOnce(await json(), { result: "same", aspects: [], accepted: 1 });
});

test("a variable that is added to the instructions is one edit, and changes no answer", async () => {
  const { record, commit, json, diff } = repository();
  const variables = { id: "uuid" };
  const asking = (hasTenant) => ({
    a: (ask) =>
      ask({
        instructions: `${hasTenant ? `Tenant ${randomUUID()}. ` : ""}User ${randomUUID()}.`,
        input: "Who?",
      }),
  });
  const naming = (who) => (call) =>
    calls("find", { id: call.body.instructions.split(`${who} `)[1].slice(0, 36) });
  await record(naming("User"), asking(false), { variables });
  commit();

  await record(() => "", asking(true), { ...ACCEPT, variables });
  expect((await json()).sessions).toMatchObject([{ result: "same", accepted: 1 }]);
  expect((await diff()).stdout).toContain("instructions, in a:\n    {+Tenant <id>. +}User <id>.\n1 session");

  await record(naming("User"), asking(true), { variables });
  expect((await json()).sessions).toMatchObject([{ result: "same" }]);
  await record(naming("Tenant"), asking(true), { variables });
  expect((await json()).sessions).toMatchObject([{ result: "changed", aspects: ["arguments"] }]);
});

test("edits that stand near each other share a line", async () => {
  const { record, commit, diff } = repository();
  const asking = (instructions) => ({ a: (ask) => ask({ instructions, input: "Hello" }) });
  await record(() => "Hi", asking("Be breif and also knid."));
  commit();
  await record(() => "Hi", asking("Be brief and also kind."));
  expect((await diff()).stdout).toContain(
    "\n    Be [-breif-]{+brief+} and also [-knid-]{+kind+}.\n1 session",
  );
});
