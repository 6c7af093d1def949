// The wall time that a Vitest plugin adds: ours, and aimock's. docs/reference/performance.md has the method.
import { execFile } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { startProbed } from "../test/support/memory/probed-server.ts";
import { aimock, bare } from "./support/contenders.ts";
import { figure, median, printHeader, printRow, scratchDir } from "./support/report.ts";
import { callFor, markerOf, startModel } from "./support/traffic.ts";

const ROUNDS = 7;
const repository = join(import.meta.dirname, "..");
const { dependencies } = JSON.parse(readFileSync(join(repository, "package.json"), "utf8"));
const model = await startModel();
const range = (length, make) => Array.from({ length }, (_, index) => make(index));

/** Each test asks its own question. The server without a plugin has one reply for all. */
const testsFor = (calls) => `import { expect, test } from "vitest";
const body = ${JSON.stringify(callFor(0).body.toString())};
for (const marker of ${JSON.stringify(calls.map(({ marker }) => marker))})
  test(marker, async () => {
    const request = { method: "POST", body: body.replace("${markerOf(0)}", marker) };
    const reply = await fetch(process.env.OPENAI_BASE_URL + "/responses", request);
    expect(await reply.text()).toContain(process.env.HAS_ONE_REPLY ? "${markerOf(0)}" : marker);
  });`;

/** A project whose test files make these calls. `head` gives the lines that a file starts with. */
function projectOf(files, config, head = () => "") {
  const dir = scratchDir();
  mkdirSync(join(dir, "node_modules"));
  // Copies, as an install makes: Vite would transform a linked package as if it were the project's own code.
  for (const name of ["dist", "package.json"])
    cpSync(join(repository, name), join(dir, "node_modules/respool", name), { recursive: true });
  cpSync(join(repository, "bench/node_modules/@copilotkit"), join(dir, "node_modules/@copilotkit"), {
    recursive: true,
  });
  // Only what a user would have, since respool equips the cloud SDKs that it finds in a project.
  for (const name of ["vitest", ...Object.keys(dependencies)]) {
    const link = join(dir, "node_modules", name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(repository, "node_modules", name), link, "junction");
  }
  writeFileSync(join(dir, "vitest.config.mjs"), config);
  for (const [index, calls] of files.entries())
    writeFileSync(join(dir, `part-${index}.test.mjs`), `${head(index)}\n${testsFor(calls)}`);
  return dir;
}

async function wallMs(cwd, env) {
  const args = [join(repository, "node_modules/vitest/vitest.mjs"), "run"];
  const started = performance.now();
  await promisify(execFile)(process.execPath, args, { cwd, env: { ...process.env, ...env } });
  return performance.now() - started;
}

const bareDir = scratchDir();
await bare.seed(bareDir, model, [callFor(0)]);
const server = await startProbed(bare.args(bareDir));

/** Each prepares a project, and returns a function that times one run of it. */
const SIDES = {
  "No plugin": async (files) => {
    const dir = projectOf(files, "export default {};");
    return () => wallMs(dir, { OPENAI_BASE_URL: server.url, HAS_ONE_REPLY: "1" });
  },
  respool: async (files) => {
    const config =
      'import { respool } from "respool/vitest-plugin";\nexport default { plugins: [respool()] };';
    const dir = projectOf(files, config);
    await wallMs(dir, { RESPOOL_MODE: "auto", RESPOOL_UPSTREAM: model.url });
    return () => wallMs(dir, { RESPOOL_MODE: "strict" });
  },
  // Its plugin starts a server in each test file, which here loads only that file's fixtures.
  aimock: async (files) => {
    const folders = files.map(() => scratchDir());
    for (const [index, calls] of files.entries()) await aimock.seed(folders[index], model, calls);
    const head = (index) => `import { useAimock } from "@copilotkit/aimock/vitest";
useAimock({ fixtures: ${JSON.stringify(join(folders[index], "recorded"))}, strict: true });`;
    const dir = projectOf(files, "export default {};", head);
    return () => wallMs(dir);
  },
};

async function sideBySide(fileCount, testsInFile) {
  const files = range(fileCount, (file) => range(testsInFile, (test) => callFor(file * testsInFile + test)));
  const sides = [];
  for (const prepare of Object.values(SIDES)) sides.push({ run: await prepare(files), times: [] });
  for (let round = 0; round < ROUNDS; round++) for (const { run, times } of sides) times.push(await run());
  return sides.map(({ times }) => median(times));
}

const [withoutPlugin, ...plugins] = Object.keys(SIDES);
printHeader(["Suite", `${withoutPlugin} (ms)`, ...plugins.map((name) => `Added by ${name} (ms)`)]);
for (const [name, files, testsInFile] of [
  ["500 one-call tests in ten files", 10, 50],
  ["The start: one such test", 1, 1],
]) {
  const [without, ...plugged] = await sideBySide(files, testsInFile);
  printRow([name, ...[without, ...plugged.map((ms) => ms - without)].map(figure)]);
}
await Promise.all([server.kill(), model.close()]);
