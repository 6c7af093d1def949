// What the mode `capture` costs a service. docs/reference/performance.md has the method.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { startProbed } from "../test/support/memory/probed-server.ts";
import { post, sendAll } from "./support/client.ts";
import { CLI } from "./support/contenders.ts";
import { figure, median, megabytes, printHeader, printRow, runParts, scratchDir } from "./support/report.ts";
import { callFor, markerOf, startModel } from "./support/traffic.ts";

const CALLS = Number(process.env.CALLS ?? 100_000);
const STAGES = 5;

const serving = (mode, dir, model) =>
  startProbed(["--expose-gc", CLI, "serve", "--mode", mode, "--dir", dir, "--upstream", model.url]);

/** Each call is another user's, with an address and a phone number to hide. */
const callOf = (index, more) =>
  callFor(index, {
    content: `${markerOf(index)}: where is my order? I am buyer${index}@shop.test, (415) 2${String(index)
      .padStart(6, "0")
      .replace(/\d{4}$/, "-$&")}.`,
    user: `buyer${index}@shop.test`,
    ...more,
  });

async function untilWritten({ url }, count) {
  for (; ; await sleep(50)) {
    const { counts } = await (await fetch(url.replace(/v1$/, "_respool/health"))).json();
    if (counts.uncaptured > 0) throw new Error(`${counts.uncaptured} calls were not captured`);
    if (counts.recorded >= count) return;
  }
}

async function firstByte() {
  const model = await startModel();
  const server = await serving("capture", scratchDir(), model);
  const passing = await serving("off", scratchDir(), model);
  printHeader(["Reply", "Direct (ms)", "Added in `off` (ms)", "Added in `capture` (ms)"]);
  for (const stream of [false, true]) {
    const [direct, passed, captured] = [[], [], []];
    for (let index = 0; index < 600; index++) {
      const { body } = callOf(index, { stream });
      direct.push((await post(new URL(model.url).port, body)).firstByteMs);
      passed.push((await post(passing.port, body)).firstByteMs);
      await sleep(5);
      captured.push((await post(server.port, body)).firstByteMs);
      // The last call is written meanwhile, as on a service that has CPU to spare.
      await sleep(5);
    }
    const times = [median(direct), ...[passed, captured].map((each) => median(each) - median(direct))];
    printRow([stream ? "A stream" : "Plain", ...times.map(figure)]);
  }
  await Promise.all([server.kill(), passing.kill(), model.close()]);
}

async function firstPage(dir, name) {
  const viewer = await startProbed([CLI, "serve", "--mode", "strict", "--dir", dir]);
  const start = performance.now();
  for (const route of ["sessions", "session", "steps"]) {
    const reply = await fetch(viewer.url.replace("/v1", `/_respool/viewer/${route}?session=default`));
    if (!reply.ok) throw new Error(`${route}: ${await reply.text()}`);
    await reply.arrayBuffer();
  }
  const seconds = (performance.now() - start) / 1000;
  const { cpuMicros, peakBytes } = await viewer.usage();
  await viewer.kill();
  console.log(
    `The viewer's first page, ${name}: ${figure(seconds)} s, ${figure(cpuMicros / 1e6)} s of CPU, ${figure(megabytes(peakBytes))} MB`,
  );
}

async function growth() {
  const [dir, model] = [scratchDir(), await startModel()];
  const server = await serving("capture", dir, model);
  printHeader(["Calls", "CPU for each (µs)", "Held (MB)", "Peak memory (MB)"]);
  let sent = 0;
  for (let stage = 1; stage <= STAGES; stage++) {
    const [before, end] = [await server.usage(), (CALLS / STAGES) * stage];
    const count = await sendAll(server.port, () => {
      model.requests.length = 0;
      return sent < end ? callOf(sent++) : undefined;
    });
    await untilWritten(server, sent);
    const { cpuMicros, heldBytes, peakBytes } = await server.usage({ collect: true });
    const cells = [sent, (cpuMicros - before.cpuMicros) / count, megabytes(heldBytes), megabytes(peakBytes)];
    printRow(cells.map(figure));
  }
  await Promise.all([server.kill(), model.close()]);
  const files = readdirSync(join(dir, "default")).length;
  if (files !== CALLS) throw new Error(`${CALLS} calls left ${files} files`);
  await firstPage(dir, "on first sight");
  await firstPage(dir, "a second time");
}

// The viewer inherits it, so no catalog outlasts the benchmark.
process.env.XDG_CACHE_HOME = scratchDir();

await runParts({ "first-byte": firstByte, growth });
