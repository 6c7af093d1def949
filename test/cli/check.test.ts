import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { respool } from "../support/cli.ts";
import { callTool, record } from "../support/cycle.ts";
import { API_KEY, filesIn, temporaryDir, writeFiles } from "../support/setting.ts";

const TOKEN = "correct-horse-battery-staple";

/** A session with one streamed recording for each question, and one of a tool. */
async function recorded(questions) {
  const app = async (proxy) => {
    for (const input of questions) await (await proxy.post({ input, stream: true })).text();
    await callTool(proxy, "find", {}, () => "found");
  };
  const { dir } = await record(app, {
    session: "shop",
    script: ({ body }) => (body.input === "split" ? TOKEN : "Fine"),
  });
  const cwd = temporaryDir();
  const path = (start) =>
    join(
      dir,
      filesIn(dir).find((file) => basename(file).startsWith(start)),
    );
  return {
    cwd,
    path,
    edit: (start, change) => writeFileSync(path(start), change(readFileSync(path(start), "utf8"))),
    check: (args, env) => respool(["check", "--dir", dir, ...args], { cwd, env }),
  };
}

const kindsOf = (stdout) =>
  JSON.parse(stdout).problems.map(({ file, kind }) => `${basename(file).split(".")[0]} ${kind}`);

test("sound recordings pass, also as editors save them", async () => {
  const { check, edit } = await recorded(["one", `two ${API_KEY}`]);
  edit(
    "one",
    (text) => `\ufeff${JSON.stringify(JSON.parse(text), null, "\t").replaceAll("\n", "\r\n")}\r\n\r\n`,
  );
  expect(await check(["--max-age", "1d"])).toMatchObject({
    code: 0,
    stdout: "Checked 3 recordings: no problems.\n",
  });
});

test("each kind of problem fails the check with its file's name, and no secret is shown", async () => {
  const { check, cwd, edit, path } = await recorded([
    "aged",
    "cut",
    "edited",
    "moved",
    "private",
    "retired",
    "split",
  ]);
  edit("aged", (text) => text.replace(/"recordedAt": "\d+/, '"recordedAt": "2020'));
  edit("cut", (text) => text.slice(0, 200));
  edit("edited", (text) => text.replace('"stream": true', '"stream": true, "seed": 1'));
  edit("session", (text) => `<<<<<<< ours\n${text}`);
  edit("tool-find", (text) => text.replace('"output": "found"', `"output": { "${API_KEY}": 1 }`));
  renameSync(path("moved"), join(path("moved"), "../moved.json"));
  writeFiles(cwd, {
    "respool.config.mjs": `export default {
      version: ({ body }) => (body.input === "retired" ? "2" : undefined),
      sanitize: (recording) => JSON.parse(JSON.stringify(recording).replaceAll("private", "x")),
    };`,
  });
  const { code, stdout, stderr } = await check(["--json", "--max-age", "52w"], { ACME_TOKEN: TOKEN });

  expect(code).toBe(1);
  expect(kindsOf(stdout)).toEqual([
    "session damaged",
    "aged age",
    "cut damaged",
    "edited key",
    "moved key",
    "private unsanitized",
    "retired version",
    "split secret",
    "tool-find secret",
  ]);
  expect(stdout + stderr).not.toMatch(/horse|T3st/);
});

test("a take that no replay can reach, because the one before it is gone, fails the check", async () => {
  const { check, path } = await recorded(["again", "again", "again"]);
  expect((await check([])).code).toBe(0);
  rmSync(path("again").replace(/(\.\d)?\.json$/, ".json"));
  const { code, stdout } = await check(["--json"]);

  expect(code).toBe(1);
  expect(JSON.parse(stdout).problems).toMatchObject([
    { kind: "gap", file: expect.stringMatching(/\.2\.json$/) },
  ]);
});

test("given files, it checks only those that are recordings", async () => {
  const { check, cwd, edit, path } = await recorded(["one", "two"]);
  for (const start of ["one", "two"]) edit(start, (text) => text.replaceAll("Fine", API_KEY));
  writeFiles(cwd, { "package.json": "{}" });
  const { code, stdout } = await check([path("one"), path("session"), "package.json"]);

  expect(code).toBe(1);
  expect(stdout.split("\n")).toEqual([
    expect.stringContaining(`${path("one")}: [secret] It holds a secret at response.body[`),
    "Checked 1 recording: 1 problem.",
    "",
  ]);
});

test("a mistyped session, folder or age is an error, not a pass", async () => {
  const { check, cwd } = await recorded([]);
  const results = await Promise.all([
    check(["shop", "shpo"]),
    check(["--max-age", "3 months"]),
    respool(["check", "--dir", "recordigns"], { cwd }),
  ]);
  expect(results).toMatchObject([
    { code: 1, stderr: expect.stringContaining('There is no session "shpo"') },
    { code: 1, stderr: expect.stringContaining("--max-age") },
    { code: 1, stderr: expect.stringContaining("Check --dir") },
  ]);
});

test("the remedy for a secret in a session's name leaves no empty parent folder with that name", async () => {
  const dir = temporaryDir();
  for (const name of [TOKEN, "other"]) mkdirSync(join(dir, "suite", name), { recursive: true });
  const rekey = (...flags) =>
    respool(["rekey", "--dir", dir, ...flags], { cwd: dir, env: { SHOP_PASSWORD: TOKEN } });
  await rekey("--dry-run");
  expect(readdirSync(join(dir, "suite"))).toContain(TOKEN);
  await rekey();
  expect(readdirSync(join(dir, "suite"))).toEqual(["other"]);
});

test("a wrong key comes with a command that works as pasted, and a word on rules in code", async () => {
  const { check, edit, path } = await recorded(["one"]);
  edit("one", (text) => text.replace('"input": "one"', '"input": "two"'));
  const { stdout } = await check([]);
  expect(stdout).toContain(`Run \`npx respool rekey --dir ${join(path("one"), "../..")}\`.`);
  expect(stdout).toContain("move them to respool.config.ts before you rekey");
});

test("a check that found no recordings fails, and says where it looked", async () => {
  const cwd = temporaryDir();
  const { code, stderr } = await respool(["check"], { cwd });
  expect(code).toBe(1);
  expect(stderr).toContain(`There are no recordings in ${join(cwd, "recordings")}.`);
});
