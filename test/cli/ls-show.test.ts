import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { CLI, respool, startNode } from "../support/cli.ts";
import { asking, record } from "../support/cycle.ts";
import { temporaryDir } from "../support/setting.ts";
import { HOSTILE, hostileSession, REFUND, refundSession, smallSessions } from "../viewer/samples.ts";

function sample() {
  const cwd = temporaryDir();
  const dir = join(cwd, "recordings");
  smallSessions(dir);
  return { cwd, dir, refund: refundSession(dir), run: (...args) => respool(args, { cwd }) };
}

test("ls gives each session's calls, tool runs, tokens, age and models", async () => {
  const { run, refund } = sample();
  const tokens = refund.files
    .map((file) => JSON.parse(readFileSync(join(refund.folder, file), "utf8")).summary.tokens ?? 0)
    .reduce((sum, count) => sum + count);

  const { stdout } = await run("ls");
  expect(stdout).toMatch(new RegExp(`^${REFUND} +3 +3 +${tokens} +\\$0\\.\\d+ +3 days ago +gpt-5$`, "m"));
  expect(stdout).toMatch(/^4 sessions, 6 calls, /m);
  const found = JSON.parse((await run("ls", "mini", "charged twice", "--json")).stdout);
  expect(found).toMatchObject([
    { name: "triage/labels a billing question", calls: 1, models: ["gpt-5-mini"] },
  ]);
});

test("ls says what to do about an empty folder", async () => {
  const { code, stdout, stderr } = await respool(["ls"], { cwd: temporaryDir() });
  expect({ code, stdout }).toEqual({ code: 0, stdout: "" });
  expect(stderr).toContain("respool run");
});

test("show prints each item once, in order, by the session's name or folder", async () => {
  const { run, refund } = sample();
  const { stdout } = await run("show", REFUND);
  expect(stdout.match(/^(instructions|user|reasoning|assistant|tool \w+)/gm)).toEqual([
    "instructions",
    "user",
    "reasoning",
    "tool lookup_order",
    "tool get_policy",
    "tool issue_refund",
    "assistant",
  ]);
  expect(stdout).toMatch(/tool get_policy.*\n {2}→ .*late delivery.*\n {2}← Orders more than 7 days/s);
  expect((await run("show", refund.folder)).stdout).toBe(stdout);

  const { conversations } = JSON.parse((await run("show", REFUND, "--json")).stdout);
  expect(conversations.map(({ turns }) => turns.length)).toEqual([3]);
});

test("show refuses an unknown session, and names a damaged file after showing the rest", async () => {
  const { run, refund } = sample();
  const unknown = await run("show", "support/refund");
  expect(unknown.code).toBe(1);
  expect(unknown.stderr).toContain("respool ls");

  writeFileSync(join(refund.folder, refund.files.at(-1)), "<<<<<<< HEAD\n");
  const damaged = await run("show", REFUND);
  expect(damaged.code).toBe(1);
  expect(damaged.stdout).toContain("tool issue_refund");
  expect(damaged.stderr).toContain(refund.files.at(-1));
});

test.each([["ls"], ["ls", "--json"], ["show", HOSTILE], ["show", HOSTILE, "--json"]].map((args) => [args]))(
  "a prompt holding terminal escapes is shown as text: %j",
  async (args) => {
    const { run, dir } = sample();
    hostileSession(dir);
    const { stdout } = await run(...args);
    expect(stdout).toContain("\\u001b[2J");
    expect(stdout).not.toMatch(/[^\P{Cc}\n]|\u202e/u);
  },
);

test("colour is used on a terminal, unless NO_COLOR is set", async () => {
  const { cwd } = sample();
  const terminal = `import { WriteStream } from "node:tty";
    const { hasColors, getColorDepth } = WriteStream.prototype;
    Object.assign(process.stdout, { isTTY: true, hasColors, getColorDepth });`;
  const shown = async (NO_COLOR) => {
    const env = { TERM: "xterm-256color", FORCE_COLOR: undefined, NO_COLOR };
    const args = ["--import", `data:text/javascript,${encodeURIComponent(terminal)}`, CLI, "show", REFUND];
    return (await startNode(args, { cwd, env }).done).stdout;
  };
  expect(await shown(undefined)).toContain("\x1b[34muser");
  expect(await shown("1")).toMatch(/^user$/m);
});

test("show --json hides a secret in a file's name before rekey has renamed it", async () => {
  const { dir } = await record(asking("acme-key-991 hello"));
  const cwd = temporaryDir();
  writeFileSync(join(cwd, "respool.config.mjs"), "export default { secrets: [/acme-key-\\d+/] };");
  const { stdout } = await respool(["show", "--dir", dir, "--json"], { cwd });
  expect(stdout).toContain('"file": "redacted-hello');
  expect(stdout).not.toContain("acme-key");
});
