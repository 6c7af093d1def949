// An evaluation of three models replays at two sizes, ten times apart. docs/reference/performance.md has the method.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { startProbed } from "../test/support/memory/probed-server.ts";
import { startUpstream } from "../test/support/upstream.ts";
import { CLI } from "./support/contenders.ts";
import { figure, megabytes, printHeader, printRow, scratchDir } from "./support/report.ts";

const ROWS = Number(process.argv[2] ?? 10_000);

/** Runs the evaluation behind a proxy of its own, and gives what each of the two processes used. */
async function evaluate(rows, cwd, ...flags) {
  const proxy = await startProbed([CLI, "serve", "--port", "0", "--repeat", "next", ...flags], { cwd });
  const support = join(import.meta.dirname, "support");
  const child = spawn(
    process.execPath,
    ["--import", join(support, "exit-usage.js"), join(support, "evaluation.js"), rows],
    {
      cwd,
      env: { RESPOOL_URL: proxy.url.replace("/v1", ""), OPENAI_BASE_URL: proxy.url },
      stdio: ["ignore", "ignore", "inherit", "pipe"],
    },
  );
  const [own, [code]] = await Promise.all([json(child.stdio[3]), once(child, "exit")]);
  const proxied = await proxy.usage();
  await proxy.kill();
  if (code !== 0) throw new Error(`The evaluation exited with ${code}`);
  return [own, proxied];
}

async function replay(rows) {
  const cwd = scratchDir();
  const model = await startUpstream(() => {
    model.requests.length = 0;
    return `The answer is ${Math.floor(Math.random() * 10)}.`;
  });
  await evaluate(rows, cwd, "--mode", "auto", "--upstream", model.url);
  await model.close();
  return evaluate(rows, cwd, "--mode", "strict");
}

const [small, large] = [await replay(ROWS / 10), await replay(ROWS)];
printHeader([`${ROWS.toLocaleString("en-US")} rows × 3 models`, "CPU time", "Peak memory"]);
for (const [index, name] of ["The evaluation", "The proxy"].entries()) {
  const grown = (field) => `(${(large[index][field] / small[index][field]).toFixed(1)}×)`;
  const { cpuMicros, peakBytes } = large[index];
  printRow([
    name,
    `${figure(cpuMicros / 1e6)} s ${grown("cpuMicros")}`,
    `${figure(megabytes(peakBytes))} MB ${grown("peakBytes")}`,
  ]);
}
