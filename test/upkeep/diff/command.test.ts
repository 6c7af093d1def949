import { cpSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { respool } from "../../support/cli.ts";
import { downgrade } from "../../support/format-1.ts";
import { calls, says } from "../../support/replies.ts";
import { recordingsIn, temporaryDir, writeFiles } from "../../support/setting.ts";
import { FIXED, PROMPT, repository } from "./support.ts";

const asking = (input, more) => (ask) => ask({ input, ...more });
const results = ({ sessions }) =>
  Object.fromEntries(sessions.map(({ session, result }) => [session, result]));

test("a full re-recording of 30 tests, of which one changed tools, takes under 30 lines and names it", async () => {
  const { record, commit, diff, json, cwd } = repository("packages/shop");
  const suite = (prompt) => {
    const run = (order) => async (ask) => {
      const input = [{ role: "user", content: `Refund order ${order}` }];
      for (let turn = 0; turn < 3; turn++) {
        const { output } = await ask({
          instructions: `Customer ${order}: ${prompt} Ticket ${order}.`,
          input,
        });
        input.push(...output, { type: "function_call_output", call_id: output[0].call_id, output: "ok" });
      }
    };
    return Object.fromEntries(Array.from({ length: 30 }, (_, order) => [`shop/order-${order}`, run(order)]));
  };
  const model =
    (last, escalated) =>
    ({ body: { input } }) => {
      if (input.length === 1) return calls("look_up");
      if (input.length === 3) return calls(input[0].content === escalated ? "escalate" : "refund");
      return last;
    };
  await record(model("Done."), suite(PROMPT));
  commit();
  await record(model("All done.", "Refund order 17"), suite(FIXED));

  const { stdout, code } = await diff();
  expect(code).toBe(0);
  expect(stdout.split("\n").length).toBeLessThan(30);
  expect(stdout.match(/\[-breif-\]\{\+brief\+\}/g)).toHaveLength(1);
  expect(stdout).toContain("instructions, in 30 sessions:");
  expect(stdout).toContain(
    '1 session changed:\n  shop/order-17: tools\n    turn 2, asked "Refund order 17":\n      tools: refund → escalate\n29 sessions only reworded\n',
  );
  expect(stdout).toMatch(/tokens \d+ → \d+.*; cost \$[\d.]+ → \$[\d.]+\n$/);

  const { changes, sessions } = await json();
  expect(changes).toMatchObject([
    {
      path: "instructions",
      before: expect.stringContaining(PROMPT),
      after: expect.stringContaining(FIXED),
      sessions: { length: 30 },
    },
  ]);
  expect(sessions.filter(({ result }) => result !== "reworded")).toMatchObject([
    { session: "shop/order-17", result: "changed", aspects: ["tools", "text"] },
  ]);

  const summary = join(cwd, "summary.md");
  const gated = await diff(["--markdown", "--fail-on", "arguments,tools"], { GITHUB_STEP_SUMMARY: summary });
  expect(gated.code).toBe(1);
  expect(gated.stdout).toContain("**1 session changed**\n\n    shop/order-17: tools\n");
  expect(readFileSync(summary, "utf8").trim()).toBe(gated.stdout.trim());
  expect((await diff(["--fail-on", "arguments,output,ending"])).code).toBe(0);
});

test("it tells arguments, JSON, a changed question, and added, removed and renamed sessions apart", async () => {
  const { record, commit, json, diff } = repository();
  const wantsJson = { text: { format: { type: "json_object" } } };
  const model =
    (amount) =>
    ({ body }) =>
      ({ args: calls("refund", { amount }), json: `{"n":${amount}}` })[body.input] ?? "Hi";
  const shared = { args: asking("args"), json: asking("json", wantsJson), same: asking("same") };
  await record(model(20), {
    ...shared,
    question: asking("Where is it?"),
    gone: asking("gone"),
    "Old Name": asking("moved"),
  });
  commit();
  await record(model(25), {
    ...shared,
    question: asking("Where is mine?"),
    new: asking("new"),
    "New Name": asking("moved"),
  });
  expect((await json()).sessions).toMatchObject([
    { session: "New Name", result: "same", renamedFrom: "Old Name" },
    { session: "args", result: "changed", aspects: ["arguments"] },
    { session: "gone", result: "removed" },
    { session: "json", result: "changed", aspects: ["output"] },
    { session: "new", result: "added" },
    { session: "question", result: "changed", aspects: [], divergences: [{ askedBefore: "Where is it?" }] },
    { session: "same", result: "same" },
  ]);
  expect((await diff()).stdout).toContain("arguments refund.amount:\n        before: 20\n        after:  25");
});

test("ids, variables, labels for tracing and format 1 are no change", async () => {
  const { record, commit, json, dir } = repository();
  const variables = { order: /ord_\w+/ };
  const chain = (order) => async (ask) => {
    const setup = { instructions: `The order is ${order}.`, metadata: { trace: order.slice(4) } };
    const { id, output } = await ask({ ...setup, input: `Refund ${order}` });
    const input = [{ type: "function_call_output", call_id: output[0].call_id, output: "ok" }];
    await ask({ previous_response_id: id, input });
  };
  const model =
    (order) =>
    ({ body }) =>
      body.instructions ? calls("refund", { order }) : `Refunded ${order}.`;
  await record(model("ord_a1"), { chain: chain("ord_a1") }, { variables });
  await downgrade(dir, { variables });
  commit();
  await record(model("ord_b2"), { chain: chain("ord_b2") }, { variables });
  expect(await json()).toMatchObject({ changes: [], sessions: [{ result: "same" }] });
});

test("a pool's conversations are paired in any order, also while the old ones are still there", async () => {
  const { record, commit, json } = repository();
  const names = ["Ann", "Bob", "Cy", "Di"];
  const pool = (prompt, order) => ({
    async default(ask) {
      for (const name of order) await ask({ instructions: `${prompt} Serve ${name}`, input: "Hello" });
    },
  });
  const model =
    (renamed) =>
    ({ body }) => {
      const name = body.instructions.split(" ").at(-1);
      return calls("greet", { name: name === renamed ? "Sir" : name });
    };
  await record(model(), pool(PROMPT, names));
  commit();
  for (const keep of [true, false]) {
    await record(model("Bob"), pool(FIXED, names.toReversed()), { keep });
    const { changes, sessions } = await json();
    expect(changes).toMatchObject([{ words: [{ removed: "breif", added: "brief" }] }]);
    expect(sessions[0].divergences).toMatchObject([{ changes: [{ before: "Bob", after: "Sir" }] }]);
    expect(sessions[0].conversations).toBeUndefined();
  }
});

test("in a pool, a changed question, a new conversation, another ending and a rewording are told apart", async () => {
  const { record, commit, diff } = repository();
  const pool = (...questions) => ({
    async default(ask) {
      for (const input of questions) await ask({ input });
    },
  });
  await record(() => "Yes", pool("Where is my parcel now?", "Hello", "Tell a secret"));
  commit();
  const refusal = { ...says(""), content: [{ type: "refusal", refusal: "No" }] };
  const model = ({ body }) => ({ Hello: "Hi", "Tell a secret": refusal })[body.input] ?? "Yes";
  await record(model, pool("Cancel it all", "Tell a secret", "Hello", "Where is my parcel today?"));
  const { stdout } = await diff();
  expect(stdout).toContain("ending: completed → refused");
  expect(stdout).toContain('question:\n        before: "Where is my parcel now?"');
  expect(stdout).toContain('conversation added: "Cancel it all"\n    1 conversation only reworded');
});

test("a renamed test is one session while its old folder is still there", async () => {
  const { record, commit, json, dir } = repository();
  await record(() => "Hi", { old: asking("Hello") });
  commit();
  cpSync(join(dir, "old"), join(dir, "new"), { recursive: true });
  const manifest = {
    respool: 1,
    session: "old",
    used: [],
    obsolete: [],
    test: { file: "a.ts", movedTo: "new" },
  };
  writeFiles(dir, { "old/session.json": JSON.stringify(manifest) });
  expect((await json()).sessions).toEqual([
    { session: "new", result: "same", aspects: [], renamedFrom: "old" },
  ]);
});

test("obsolete files and the trash do not count, and accepted answers are not called the same", async () => {
  const { record, commit, diff, json, dir } = repository();
  await record(() => "Hi", { a: asking("Hello", { instructions: PROMPT }) });
  commit();
  const [old] = recordingsIn(join(dir, "a"));
  const stored = JSON.parse(readFileSync(join(dir, "a", old), "utf8"));
  stored.request.body.instructions = FIXED;
  const file = `hello.${"0".repeat(20)}.json`;
  writeFiles(dir, {
    [`a/${file}`]: JSON.stringify({ ...stored, accepted: { from: "0", changed: ["instructions"] } }),
    "a/session.json": JSON.stringify({ respool: 1, session: "a", used: [file], obsolete: [old] }),
    [`.trash/b/${file}`]: "{",
  });
  expect((await json()).sessions).toEqual([{ session: "a", result: "same", aspects: [], accepted: 1 }]);
  const { stdout } = await diff();
  expect(stdout).toContain("1 session with accepted answers");
  expect(stdout).not.toContain("same");
});

test("today's secrets are hidden on both sides, and recorded text stays text", async () => {
  const { record, commit, diff, dir } = repository();
  const secret = "hunter2-correct-horse";
  const hostile = "\u001b[2J\n```\n# <img src=x>";
  await record(() => calls("log_in", { as: secret }), {
    [secret]: asking(`Use ${secret}`, { instructions: `Say ${secret} now` }),
  });
  commit();
  await record(() => calls(hostile), { [secret]: asking("Use it", { instructions: `Say ${hostile} now` }) });
  renameSync(join(dir, secret), join(dir, "other"));
  for (const flags of [[], ["--json"], ["--markdown"]]) {
    const { stdout } = await diff(flags, { SHOP_PASSWORD: secret });
    expect(stdout).toContain("[redacted]");
    expect(stdout).not.toContain("hunter2");
  }
  renameSync(join(dir, "other"), join(dir, secret));
  const { stdout } = await diff(["--markdown"], { SHOP_PASSWORD: secret });
  expect(stdout).not.toContain("hunter2");
  expect(stdout).not.toContain("\u001b");
  expect(stdout.split("\n").filter((line) => line.includes("<img"))).toEqual([
    expect.stringMatching(/^ {4}.*Say/),
    expect.stringMatching(/^ {4}.*tools: log_in/),
  ]);
});

test("a damaged file is named, and hides no other session", async () => {
  const { record, commit, diff, dir, json } = repository();
  await record(() => "Hi", { a: asking("a"), b: asking("b") });
  commit();
  await record(() => "Hello", { a: asking("a"), b: asking("b") });
  const [file] = recordingsIn(join(dir, "a"));
  writeFileSync(join(dir, "a", file), "{");
  expect(await diff()).toMatchObject({ code: 1, stdout: expect.stringContaining(`Cannot read a/${file}`) });
  expect(results(await json())).toEqual({ b: "reworded" });
  commit();
  await record(() => "Hello", { a: asking("a"), b: asking("b") });
  expect(await diff()).toMatchObject({ code: 0, stdout: expect.stringContaining(`a/${file} at HEAD`) });
  expect((await diff(["--fail-on", "tools"])).code).toBe(1);
});

test("an unfinished merge is pointed out", async () => {
  const { record, commit, diff, git } = repository();
  commit();
  for (const branch of ["theirs", "ours"]) {
    git("checkout", "--quiet", "-b", branch, "main");
    await record(() => branch, { a: asking("Hello") });
    commit();
  }
  expect(() => git("merge", "theirs")).toThrow();
  expect((await diff()).stdout).toContain("A merge is unfinished");
});

test("a folder that one side lacks is all added or all removed", async () => {
  const { record, commit, json, dir } = repository("app");
  commit();
  await record(() => "Hi", { a: asking("Hello") });
  expect(await json()).toMatchObject({
    sessions: [{ result: "added" }],
    notes: [expect.stringContaining("no recordings")],
  });
  commit();
  rmSync(dir, { recursive: true });
  expect(results(await json())).toEqual({ a: "removed" });
});

test("each way that git cannot answer is an error with its remedy", async () => {
  const { root, commit, diff, git } = repository();
  const expectError = async (run, remedy) =>
    expect(await run).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining(remedy) });
  await expectError(diff(), "Commit the recordings first");
  commit();
  commit();
  await expectError(diff(["mian"]), "Check its spelling");
  await expectError(diff(["main...HEAD"]), "git merge-base");
  await expectError(diff(["--", "--output=file"]), "is no git ref");
  await expectError(diff(["--fail-on", "tool"]), "--fail-on");
  await expectError(diff([], { PATH: temporaryDir() }), "Install git");
  const cwd = temporaryDir();
  await expectError(respool(["diff"], { cwd }), "git init");
  git("clone", "--quiet", "--depth=1", `file://${root}`, cwd);
  await expectError(respool(["diff", "HEAD~1"], { cwd }), "fetch-depth: 0");
});
