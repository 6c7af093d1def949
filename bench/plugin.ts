// The wall time that the vitest plugin adds. docs/performance.md has the method.
import { execFile } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { startProbed } from "../test/support/probed-server.ts";
import { bare } from "./support/contenders.ts";
import { figure, median, printHeader, printRow, scratchDir } from "./support/report.ts";
import { callFor, startModel } from "./support/traffic.ts";

const FILES = 10;
const TESTS = 500;
const repository = join(import.meta.dirname, "..");

function projectOf(testBody, count) {
  const dir = scratchDir();
  mkdirSync(join(dir, "node_modules"));
  // A copy, as an install makes: Vite would transform a linked package as if it were the project's own code.
  for (const name of ["dist", "package.json"])
    cpSync(join(repository, name), join(dir, "node_modules/respool", name), { recursive: true });
  for (const name of readdirSync(join(repository, "node_modules")).filter((name) => !name.startsWith(".")))
    symlinkSync(join(repository, "node_modules", name), join(dir, "node_modules", name), "junction");
  writeFileSync(join(dir, "without.config.mjs"), "export default {};");
  writeFileSync(
    join(dir, "with.config.mjs"),
    'import { respool } from "respool/vitest-plugin";\nexport default { plugins: [respool()] };',
  );
  const tests = `import { expect, test } from "vitest";
for (let index = 0; index < ${count / FILES}; index++) test("case " + index, async () => { ${testBody} });`;
  for (let file = 0; file < FILES; file++) writeFileSync(join(dir, `part-${file}.test.mjs`), tests);
  return dir;
}

async function wallMs(cwd, config, env) {
  const args = [
    join(repository, "node_modules/vitest/vitest.mjs"),
    "run",
    "--config",
    `${config}.config.mjs`,
  ];
  const started = performance.now();
  await promisify(execFile)(process.execPath, args, { cwd, env: { ...process.env, ...env } });
  return performance.now() - started;
}

const model = await startModel();
const seeded = scratchDir();
await bare.seed(seeded, model, [callFor(0)]);
const server = await startProbed(bare.args(seeded));

/** The median wall times without the plugin and with it. */
async function sideBySide(testBody, tests) {
  const dir = projectOf(testBody, tests);
  await wallMs(dir, "with", { RESPOOL_MODE: "auto", RESPOOL_UPSTREAM: model.url });
  const rounds = [];
  for (let round = 0; round < 7; round++)
    rounds.push([
      await wallMs(dir, "without", { OPENAI_BASE_URL: server.url }),
      await wallMs(dir, "with", { RESPOOL_MODE: "strict" }),
    ]);
  return [0, 1].map((side) => median(rounds.map((round) => round[side])));
}

const SUITES = {
  "No request": "expect(index).toBeLessThan(500);",
  "One 2 KB request each": `
    const reply = await fetch(process.env.OPENAI_BASE_URL + "/responses", { method: "POST", body: ${JSON.stringify(callFor(0).body.toString())} });
    expect((await reply.json()).status).toBe("completed");`,
};
printHeader([
  `${TESTS} tests in ${FILES} files`,
  "Without (ms)",
  "With (ms)",
  "With ÷ without",
  "Added to each test (ms)",
  "Added with one test a file (ms)",
  "Added by each further test (ms)",
]);
for (const [name, testBody] of Object.entries(SUITES)) {
  const [without, plugged] = await sideBySide(testBody, TESTS);
  const [fewWithout, fewPlugged] = await sideBySide(testBody, FILES);
  const [added, fixed] = [plugged - without, fewPlugged - fewWithout];
  const further = (added - fixed) / (TESTS - FILES);
  printRow([name, ...[without, plugged, plugged / without, added / TESTS, fixed, further].map(figure)]);
}
await Promise.all([server.kill(), model.close()]);
