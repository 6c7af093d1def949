import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { respool, testWithSignals } from "../support/cli.ts";
import { asking, record } from "../support/cycle.ts";
import { everythingIn, filesIn, temporaryDir, writeFiles } from "../support/setting.ts";

function rekey(dir, config, ...args) {
  const cwd = temporaryDir();
  writeFiles(cwd, { "respool.config.mjs": `export default ${config};` });
  return respool(["rekey", "--dir", dir, ...args], { cwd });
}

test("a prompt with the time misses a day later, and hits after adding the suggested preset and rekey", async () => {
  const tomorrow = asking("Now: 2026-03-31T08:00:00Z");
  const { dir, replay } = await record(asking("Now: 2026-03-30T13:19:38Z"), {
    script: ({ body }) => body.input,
  });
  const [line] = /variables: .*/.exec(await replay(tomorrow));
  expect(line).toBe('variables: { timestamp: "timestamp" },');

  const before = everythingIn(dir);
  const dry = await rekey(dir, `{ ${line} }`, "--dry-run", "--json");
  expect(everythingIn(dir)).toBe(before);
  // A variable changes the slug, but takes nothing out, so the old name is no secret.
  expect(JSON.parse(dry.stdout).changes).toMatchObject([{ from: join(dir, filesIn(dir)[0]) }]);

  const { code, stdout } = await rekey(dir, `{ ${line} }`);
  expect(code).toBe(0);
  expect(stdout).toContain("Changed 1 of 1 recording.");
  expect(JSON.parse(dry.stdout).changes).toMatchObject([{ to: join(dir, filesIn(dir)[0]), rewritten: true }]);
  expect(await replay(tomorrow, { variables: { timestamp: "timestamp" } })).toBe("Now: 2026-03-31T08:00:00Z");
});

testWithSignals(
  "a new secret leaves files and names, the collision is reported, and a killed rekey harms nothing",
  async () => {
    const app = async (proxy) => [
      await asking("Use acme-key-1")(proxy),
      await asking("Use acme-key-2")(proxy),
    ];
    const { dir, replay } = await record(app);
    const secrets = "secrets: [/acme-key-\\w+/]";
    const dieAtSecond = `({ body }) => (globalThis.seen ? process.kill(process.pid, "SIGKILL") : (globalThis.seen = body))`;

    expect((await rekey(dir, `{ ${secrets}, key: ${dieAtSecond} }`)).signal).toBe("SIGKILL");
    expect(await replay()).toEqual(["Answer 1", "Answer 2"]);

    const { stdout } = await rekey(dir, `{ ${secrets} }`);
    expect(stdout).toContain("Collision");
    expect(filesIn(dir)).toHaveLength(2);
    expect(stdout + everythingIn(dir)).not.toContain("acme-key");
    expect(await replay(app, { secrets: [/acme-key-\w+/] })).toEqual(["Answer 1", "Answer 2"]);
  },
);

test("a damaged file or a failing callback stops only its own session, and others are left unless named", async () => {
  const names = ["damaged", "failing", "sound", "unnamed"];
  const { dir } = await record(async ({ post }) => {
    for (const name of names)
      await post({ input: name, seed: 1 }, { headers: { "x-respool-session": name } });
  });
  writeFileSync(join(dir, "damaged", `broken.${"0".repeat(20)}.json`), "{");
  const contents = () => names.map((name) => everythingIn(join(dir, name)));
  const before = contents();
  const key = '({ body }) => (body.input === "failing" ? body.no.such : body.input)';
  const { code, stderr } = await rekey(dir, `{ key: ${key} }`, ...names.slice(0, 3));

  expect(code).toBe(1);
  expect(stderr).toMatch(
    /"damaged" was not rekeyed.*broken.*\n.*"failing" was not rekeyed.*key callback threw/,
  );
  expect(contents().map((content, index) => content === before[index])).toEqual([true, true, false, true]);
});

test("a session's only recording, renamed by hand, fails the check and gets its name back", async () => {
  const { dir, replay } = await record(asking("Hi"));
  renameSync(join(dir, filesIn(dir)[0]), join(dir, "default/greeting.json"));
  writeFiles(dir, { "notes/mine.json": "{}" });

  const { stdout } = await respool(["check", "--json", "--dir", dir], { cwd: dir });
  expect(JSON.parse(stdout).problems).toMatchObject([{ kind: "key", file: "default/greeting.json" }]);
  await rekey(dir, "{ mode: 'strict' }");
  expect(await replay()).toBe("Answer 1");
});

test("no old name shows what was taken out, in a collision or in a miss before it", async () => {
  const app = async (proxy) => [
    await asking("Use pin_Hunter7")(proxy),
    await asking("Use pin_Hunter8")(proxy),
  ];
  const { dir, replay } = await record(app);
  const miss = await replay(asking("Use pin_Hunter9"), { secrets: [/pin_\w+/] });
  const { stdout } = await rekey(dir, "{ secrets: [/pin_\\w+/] }");
  expect(miss).toContain("Nearest recording");
  expect(stdout).toContain("Collision");
  expect(miss + stdout).not.toMatch(/hunter/i);
});
