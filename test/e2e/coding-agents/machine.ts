// Stands for one machine: a checkout of the task, a home, a temporary folder, a time zone and a date.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";

const here = dirname(fileURLToPath(import.meta.url));
const DAY_MS = 86_400_000;
/** Each is a day or more ahead of the first, so its date differs even without faketime. */
const ZONES = ["Etc/GMT+12", "Pacific/Kiritimati", "Pacific/Tongatapu", "Pacific/Fiji"];
const COMMITTED = "2026-01-01T00:00:00Z";

const TASK = {
  "AGENTS.md": "Be brief.\n",
  "CLAUDE.md": "Be brief.\n",
  "sum.mjs": "export const sum = (a, b) => a + b;\n",
  "sum.test.mjs":
    'import { equal } from "node:assert";\nimport { test } from "node:test";\nimport { sum } from "./sum.mjs";\n\ntest("adds", () => equal(sum(1, 2), 3));\n',
};

function writeFiles(folder: string, files: Record<string, string>, time = new Date()) {
  mkdirSync(folder, { recursive: true });
  for (const [name, content] of Object.entries(files)) {
    const path = join(folder, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
    utimesSync(path, time, time);
  }
}

/** Number 0 records. The paths of any two differ, also in length. */
export function makeMachine(root: string, number: number, { homeFiles = {}, fakesTime = true }) {
  const [checkout, home, temp] = ["checkout", "home", "temp"].map((kind) =>
    join(root, `${kind}-${"x".repeat(number)}${number}`),
  );
  const days = number * 37;
  writeFiles(checkout, TASK, new Date(Date.now() - days * DAY_MS));
  writeFiles(home, { ".gitconfig": `[user]\nname = user${number}\n`, ...homeFiles });
  writeFiles(temp, {});
  const env = {
    PATH: [join(here, "node_modules/.bin"), dirname(process.execPath), "/usr/bin", "/bin"].join(":"),
    HOME: home,
    TMPDIR: temp,
    PWD: checkout,
    TZ: ZONES[number && 1 + (number % (ZONES.length - 1))],
  };
  const identity = "-c user.name=test -c user.email=test@example.com";
  execFileSync("sh", ["-c", `git init -qb main && git add . && git ${identity} commit -qm Start`], {
    cwd: checkout,
    env: { ...env, GIT_AUTHOR_DATE: COMMITTED, GIT_COMMITTER_DATE: COMMITTED },
  });

  return {
    checkout,
    hideFromGit: (file: string) =>
      execFileSync("git", ["update-index", "--assume-unchanged", file], { cwd: checkout, env }),
    /** Runs the built CLI in a clean environment, `days` from now. */
    async respool(args: string[], more: Record<string, string> = {}) {
      const faketime = fakesTime ? ["faketime", "-m", "--exclude-monotonic", "-f", `+${days}d`] : [];
      const [program, ...rest] = [
        ...faketime,
        process.execPath,
        join(here, "../../../dist/cli/main.js"),
        ...args,
      ];
      const child = spawn(program, rest, {
        cwd: checkout,
        env: { ...env, NO_FAKE_STAT: "1", FAKETIME_FORCE_MONOTONIC_FIX: "0", ...more },
        stdio: ["ignore", "pipe", "pipe"],
      });
      const [stdout, stderr, [code]] = await Promise.all([
        text(child.stdout),
        text(child.stderr),
        once(child, "exit"),
      ]);
      return { code, stdout, output: stdout + stderr };
    },
  };
}
