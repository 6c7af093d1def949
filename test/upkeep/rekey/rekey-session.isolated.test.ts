import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { Store } from "../../../src/store/store.ts";
import { checkSession } from "../../../src/upkeep/check/check-session.ts";
import { rekeySession } from "../../../src/upkeep/rekey/rekey-session.ts";
import { agent, asking, callTool, inTurn, record } from "../../support/cycle.ts";
import { calls } from "../../support/replies.ts";
import { everythingIn, filesIn, proxy, temporaryDir, upstream } from "../../support/setting.ts";
import { sendJson } from "../../support/upstream.ts";

// Once its writes are used up, the disk refuses every other, as if the process had died.
const disk = vi.hoisted(() => ({ writesLeft: Infinity }));
vi.mock("node:fs", async (importOriginal) => {
  const real = await importOriginal();
  const limited = (name) => [
    name,
    (...args) => {
      if (disk.writesLeft-- <= 0) throw new Error("cut short");
      return real[name](...args);
    },
  ];
  return {
    ...real,
    ...Object.fromEntries(["mkdirSync", "writeFileSync", "renameSync", "rmSync"].map(limited)),
  };
});

const rekey = (dir, rules) => rekeySession(new Store(dir).session("shop"), rules, { dryRun: false });
const manifestOf = (dir) => new Store(dir).session("shop").readManifest();
const inOrder =
  (...apps) =>
  async (started) => {
    const answers = [];
    for (const app of apps) answers.push(await app(started));
    return answers;
  };
const at = (temperature) => asking("Hi", { temperature });

const EMAIL = "ann.lee@example.com";
const blanking = {
  tools: { find: { sanitize: (recording) => ({ ...recording, output: { email: "[email]" } }) } },
};
const recordMailing = () =>
  record(agent("Mail Ann", { find: () => ({ email: EMAIL }), mail: ({ to }) => `Sent to ${to}` }), {
    session: "shop",
    script: inTurn(calls("find"), calls("mail", { to: EMAIL }), `Wrote to ${EMAIL}`),
  });

test("a tool's new sanitize is followed into every later request, and replay hits", async () => {
  const { dir, replay } = await recordMailing();
  await rekey(dir, blanking);

  expect(everythingIn(dir)).not.toContain(EMAIL);
  expect((await replay(undefined, blanking)).text).toBe("Wrote to [email]");
  expect((await rekey(dir, blanking)).changes).toEqual([]);
});

test("cut short at any write, a rekey loses nothing, and the next one ends as an unbroken one does", async () => {
  const { dir } = await recordMailing();
  const copy = () => {
    const other = temporaryDir();
    fs.cpSync(dir, other, { recursive: true });
    return other;
  };
  const unbroken = copy();
  await rekey(unbroken, blanking);

  let writes = 0;
  for (let isDone = false; !isDone; writes++) {
    const broken = copy();
    disk.writesLeft = writes;
    isDone = await rekey(broken, blanking).catch(() => false);
    disk.writesLeft = Infinity;
    const session = new Store(broken).session("shop");
    expect(new Set(session.files().map((file) => session.read(file).recordedAt)).size).toBe(5);
    await rekey(broken, blanking);
    expect(everythingIn(broken)).toBe(everythingIn(unbroken));
  }
  expect(writes).toBeGreaterThan(15);
});

test("colliding recordings become takes, the current ones first, and session.json follows", async () => {
  const dir = temporaryDir();
  const { url } = await upstream();
  for (const app of [at(0), inOrder(at(1), at(2), at(1))]) {
    const started = await proxy({ dir, upstream: url, session: "shop" });
    await app(started);
    await started.close();
  }
  const rules = { ignore: ["temperature"] };
  const { collisions } = await rekey(dir, rules);
  const [{ stem, files }] = collisions;

  expect(files).toHaveLength(4);
  expect(manifestOf(dir)).toMatchObject({
    used: [`${stem}.json`, `${stem}.2.json`, `${stem}.3.json`],
    obsolete: [`${stem}.4.json`],
  });
  const answers = await inOrder(at(9), at(9), at(9), at(9))(await proxy({ dir, session: "shop", ...rules }));
  expect(answers).toEqual(["Answer 2", "Answer 3", "Answer 4", "Answer 1"]);
});

test("takes of one key part again when the rule that joined them goes", async () => {
  const app = inOrder(at(0), at(1));
  const { dir, replay } = await record(app, { session: "shop", ignore: ["temperature"] });
  await rekey(dir, {});
  expect(await replay(app, { ignore: undefined })).toEqual(["Answer 1", "Answer 2"]);
});

test("a file that comes back under its old name, or is renamed, is no further take", async () => {
  const { dir } = await record(at(0), { session: "shop" });
  const [file] = filesIn(dir);
  const old = fs.readFileSync(join(dir, file));
  await rekey(dir, { ignore: ["temperature"] });
  const rekeyed = everythingIn(dir);
  fs.writeFileSync(join(dir, file), old);
  await rekey(dir, { ignore: ["temperature"] });
  expect(everythingIn(dir)).toBe(rekeyed);

  fs.renameSync(join(dir, filesIn(dir)[0]), join(dir, "shop/renamed.json"));
  await rekey(dir, { ignore: ["temperature"] });
  expect(everythingIn(dir)).toBe(rekeyed);
});

test("a recording that a version retired stays retired", async () => {
  const { dir, replay } = await record(at(0), { session: "shop", version: "1" });
  const rules = { version: "2", ignore: ["temperature"] };
  await rekey(dir, rules);

  expect(await replay(at(1), rules)).toContain("retires it");
  expect(await replay(at(1), { ...rules, version: "1" })).toBe("Answer 1");
});

test("the turns of a conversation still follow each other after their keys and replies change", async () => {
  const app = (day) => async (started) => {
    const { id } = await started.openai.conversations.create();
    const turn = asking(`It is ${day}`, { conversation: id });
    return inOrder(turn, turn)(started);
  };
  const script = ({ path, number, response }) =>
    path === "/v1/conversations"
      ? sendJson(response, { id: "conv_1" })
      : `acme-${number} is turn ${number - 1}`;
  const { dir, replay } = await record(app("2026-03-30"), { session: "shop", script });
  const rules = { variables: { day: "date" }, secrets: [/acme-\d/] };

  expect((await rekey(dir, rules)).collisions).toEqual([]);
  expect(await replay(app("2026-03-31"), rules)).toEqual(["[redacted] is turn 1", "[redacted:2] is turn 2"]);
});

test("a tool whose arguments a new sanitize hides keeps matching them, then and after later rekeys", async () => {
  const app = (started) => callTool(started, "find", { email: EMAIL, page: 1 }, () => "found");
  const { dir, replay } = await record(app, { session: "shop" });
  const rules = {
    tools: { find: { key: ({ email }) => email, sanitize: (recording) => ({ ...recording, input: {} }) } },
  };
  await rekey(dir, rules);

  expect(everythingIn(dir)).not.toContain(EMAIL);
  expect(await rekey(dir, rules)).toMatchObject({
    changes: [],
    pinned: [expect.stringMatching(/^tool-find/)],
  });
  expect(await replay(app, rules)).toBe("found");
});

test("a literal variable of another machine survives a rekey on this one", async () => {
  const script = ({ body }) => body.input;
  const { dir, replay } = await record(asking("I am ann"), {
    session: "shop",
    script,
    variables: { user: "ann" },
  });
  const rules = { variables: { user: "bob" }, ignore: ["model"] };
  await rekey(dir, rules);
  expect(await replay(asking("I am bob"), rules)).toBe("I am bob");
});

test("a secret in a session's name does not outlast the remedy that check gives", async () => {
  const [session, rules] = ["t acme-key-991", { secrets: [/acme-key-\w+/] }];
  const { dir, replay } = await record(asking("Hi"), { session });
  const only = () => new Store(dir).sessions()[0];
  const check = async () =>
    (await checkSession({ session: only(), files: [...only().files(), "session.json"] }, rules, {})).problems;
  const [, folder] = /folder to (\S+),/.exec((await check()).map(({ message }) => message).join());
  fs.renameSync(only().folder, join(dir, folder));
  expect(await check()).toContainEqual(
    expect.objectContaining({ kind: "secret", file: expect.stringMatching(/session\.json$/) }),
  );
  await rekeySession(only(), rules, { dryRun: false });
  expect(everythingIn(dir)).not.toContain("key-991");
  expect(await check()).toEqual([]);
  expect(await replay(undefined, rules)).toBe("Answer 1");
});
