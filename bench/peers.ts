// respool beside its peers and a bare server. docs/reference/performance.md has the method.
// Usage: peers.ts [--quick] [--beside name=path/to/dist/cli/main.js]... [part]...
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { startIntercepting } from "../test/support/intercepting-server.ts";
import { startProbed } from "../test/support/memory/probed-server.ts";
import { eachOf, post, sendAll } from "./support/client.ts";
import { aimock, bare, PEERS, respool, respoolBuild, seeded } from "./support/contenders.ts";
import { figure, median, megabytes, printHeader, printRow, runParts, scratchDir } from "./support/report.ts";
import { callFor, mcpCallFor, messageCallFor, roundOf, seededRandom, startModel } from "./support/traffic.ts";

const { values: flags, positionals: namedParts } = parseArgs({
  options: { quick: { type: "boolean" }, beside: { type: "string", multiple: true, default: [] } },
  allowPositionals: true,
});
const otherBuilds = flags.beside.map((entry) => {
  const [name, cli] = entry.split(/=(.*)/s);
  if (!cli) throw new Error("Write it as --beside name=path/to/dist/cli/main.js");
  return respoolBuild(name, resolve(cli));
});
const BUILDS = [respool, ...otherBuilds];
const CONTENDERS = [...BUILDS, ...PEERS, bare];

const ROUNDS = flags.quick ? 5 : 11;
const ROUND_MS = flags.quick ? 300 : 600;
const WARM_UP_MS = flags.quick ? 1500 : 2500;
const NEW_PROCESSES = 5;
/** Some peers take many seconds for one round, and a quick run gives them no more rounds after this long. */
const PATIENCE_MS = flags.quick ? 6000 : Number.POSITIVE_INFINITY;
const FIRST_HITS = 500;
const TURNS = 60;
const range = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** `samples` holds each contender's figures under its name. */
function report(work, samples) {
  const medians = new Map(Object.entries(samples).map(([name, values]) => [name, median(values)]));
  const peers = PEERS.flatMap(({ name }) => medians.get(name) ?? []);
  const cells = CONTENDERS.map(({ name }) => (medians.has(name) ? figure(medians.get(name)) : "–"));
  printRow([
    work,
    ...cells,
    peers.length ? `${(Math.min(...peers) / medians.get("respool")).toFixed(1)}×` : "–",
  ]);
}

/** Each takes its turn in every round, so that a slow spell of the machine hits all alike. */
async function interleave(entrants, measure, rounds = ROUNDS) {
  const samples = Object.fromEntries(entrants.map(({ name }) => [name, []]));
  const spentMs = new Map(entrants.map((entrant) => [entrant, 0]));
  for (let round = 0; round < rounds; round++) {
    for (const [entrant, ms] of spentMs) {
      if (ms > PATIENCE_MS) continue;
      const started = performance.now();
      samples[entrant.name].push(await measure(entrant));
      spentMs.set(entrant, ms + performance.now() - started);
    }
  }
  return samples;
}

async function seedAll(calls, { events, contenders = CONTENDERS } = {}) {
  const model = await startModel(events);
  const entrants = [];
  for (const contender of contenders) entrants.push(await seeded(contender, scratchDir(), model, calls));
  await model.close();
  return entrants;
}

/** The bare server has one reply for all. */
const checkedBy = (name, call) => call && (name === bare.name ? { ...call, marker: undefined } : call);

async function cpuPerRequest({ name, server }, next, connections) {
  const before = await server.usage();
  const count = await sendAll(server.port, () => checkedBy(name, next()), connections, server.agent);
  return ((await server.usage()).cpuMicros - before.cpuMicros) / count;
}

function during(ms, pick) {
  const end = performance.now() + ms;
  return () => (performance.now() < end ? pick() : undefined);
}

/** Each entrant may bring its own `pick` of the next call, and calls to `prime` its caches with. */
async function steadyCpu(entrants, pick) {
  const running = [];
  for (const entrant of entrants) running.push({ pick, ...entrant, server: await entrant.start() });
  for (const each of running) {
    if (each.prime) await cpuPerRequest(each, eachOf(each.prime));
    await cpuPerRequest(each, during(WARM_UP_MS, each.pick));
  }
  const samples = await interleave(running, (each) => cpuPerRequest(each, during(ROUND_MS, each.pick)));
  for (const { server } of running) await server.kill();
  return samples;
}

function randomOf(calls) {
  const random = seededRandom(1);
  return () => calls[Math.floor(random() * calls.length)];
}

async function json() {
  const call = callFor(0);
  report("2 KB request, JSON reply (µs)", await steadyCpu(await seedAll([call]), () => call));
}

async function stream() {
  const call = callFor(0, { stream: true });
  report("300-event stream (µs)", await steadyCpu(await seedAll([call], { events: 300 }), () => call));
}

async function history() {
  const call = callFor(0, { history: range(48, roundOf).flat() });
  const entrants = await seedAll([call]);
  report("100 KB history, bytes seen before (µs)", await steadyCpu(entrants, () => call));
  let sent = 0;
  const respaced = () => {
    const spacing = (sent++).toString(2).replaceAll("0", " ").replaceAll("1", "\t");
    return { ...call, body: Buffer.concat([Buffer.from(`{${spacing}`), call.body.subarray(1)]) };
  };
  // proxay's exact matching counts content-length, so it would miss.
  const tolerant = entrants.filter(({ name }) => name !== "proxay");
  report("100 KB history, first sight (µs)", await steadyCpu(tolerant, respaced));
}

async function many() {
  const calls = range(10_000, (index) => callFor(index));
  const entrants = await seedAll(calls);
  // The peers read all files as they start. respool reads one when it is asked for, and remembers once a request recurs.
  const primed = entrants.map((entrant, at) =>
    at <= otherBuilds.length ? { ...entrant, prime: [calls[0], calls[0], ...calls] } : entrant,
  );
  const [small] = await seedAll(calls.slice(0, 10), { contenders: [respool] });
  const { ten, ...samples } = await steadyCpu(
    [{ ...small, name: "ten", pick: randomOf(calls.slice(0, 10)) }, ...primed],
    randomOf(calls),
  );
  report("10,000 recordings, random hits (µs)", samples);
  report("10 recordings, in the same rounds (µs)", { respool: ten });

  const peaks = Object.fromEntries(entrants.map(({ name }) => [name, []]));
  const startUp = async ({ name, start }) => {
    const started = performance.now();
    const server = await start();
    await sendAll(server.port, eachOf([checkedBy(name, calls[5000])]));
    const ms = performance.now() - started;
    peaks[name].push(megabytes((await server.usage()).peakBytes));
    await server.kill();
    return ms;
  };
  report("Start to first answer, 10,000 recordings (ms)", await interleave(entrants, startUp, NEW_PROCESSES));
  report("Peak memory by then (MB)", peaks);
}

/** Each call once, in a new process: the CPU time of a call, and of the whole process, and the time on the clock. */
async function firstHits(entrants, calls, connections) {
  const samples = await interleave(
    entrants,
    async ({ name, start }) => {
      const started = performance.now();
      const server = await start();
      const micros = await cpuPerRequest({ name, server }, eachOf(calls), connections);
      const clockMs = performance.now() - started;
      const cpuMs = (await server.usage()).cpuMicros / 1000;
      await server.kill();
      return { micros, cpuMs, clockMs };
    },
    NEW_PROCESSES,
  );
  return (field) =>
    Object.fromEntries(Object.entries(samples).map(([name, all]) => [name, all.map((one) => one[field])]));
}

async function cold() {
  const calls = range(FIRST_HITS, (index) => callFor(index));
  const measured = await firstHits(await seedAll(calls), calls);
  report(`A new process, ${FIRST_HITS} recordings hit once each (µs)`, measured("micros"));
  report("That process's whole CPU time, start included (ms)", measured("cpuMs"));
}

async function agent() {
  const calls = range(TURNS, (turn) => callFor(turn, { history: range(turn, roundOf).flat() }));
  const measured = await firstHits(await seedAll(calls), calls, 1);
  report(`A new process, a ${TURNS}-turn agent replayed once (µs)`, measured("micros"));
  report("From its start to the last reply, by the clock (ms)", measured("clockMs"));
}

async function firstHitsOf(work, callOf, peers) {
  const calls = range(FIRST_HITS, callOf);
  const measured = await firstHits(await seedAll(calls, { contenders: [...BUILDS, ...peers, bare] }), calls);
  report(`${FIRST_HITS} first hits: ${work} (µs)`, measured("micros"));
}

// proxay answers 500 to these calls as they are seeded here.
const anthropic = () => firstHitsOf("Anthropic", messageCallFor, PEERS.slice(0, 2));

// aimock serves MCP from fixtures of another kind, which are not set up here.
const mcp = () =>
  firstHitsOf(
    "MCP over HTTP",
    mcpCallFor,
    PEERS.filter((peer) => peer !== aimock),
  );

/** No peer intercepts. */
async function intercepted() {
  const calls = range(FIRST_HITS, (index) => callFor(index));
  const entrants = await seedAll(calls, { contenders: BUILDS });
  // In strict nothing connects to it.
  const model = await startModel();
  const url = new URL(model.url.replace("http:", "https:"));
  const intercepting = entrants.map(({ name, dir }, at) => {
    const args = [...BUILDS[at].args(dir), "--upstream", url.href];
    // A killed proxy leaves its certificates behind.
    return { name, start: () => startIntercepting(args, url, { TMPDIR: scratchDir() }) };
  });
  const measured = await firstHits(intercepting, calls);
  report(`${FIRST_HITS} first hits: intercepted, over TLS (µs)`, measured("micros"));
  await model.close();
}

async function record() {
  const model = await startModel();
  const direct = { name: "direct", server: { port: new URL(model.url).port } };
  const proxies = [];
  for (const { name, args } of CONTENDERS.filter((contender) => contender !== bare))
    proxies.push({ name, server: await startProbed(args(scratchDir(), model)) });
  let sent = 0;
  const firstByte = async ({ server }) => {
    const { status, firstByteMs } = await post(server.port, callFor(sent++, { stream: true }).body);
    if (status !== 200) throw new Error(`Recording answered ${status}`);
    // Lets it finish writing before the next has its turn.
    await server.usage?.();
    return firstByteMs;
  };
  await interleave([direct, ...proxies], firstByte, flags.quick ? 20 : 50);
  const { direct: floor, ...samples } = await interleave(
    [direct, ...proxies],
    firstByte,
    flags.quick ? 51 : 151,
  );
  const added = Object.entries(samples).map(([name, values]) => [
    name,
    values.map((ms) => ms - median(floor)),
  ]);
  report("First byte added while recording (ms)", Object.fromEntries(added));
  for (const { server } of proxies) await server.kill();
  await model.close();
}

printHeader(["Work", ...CONTENDERS.map(({ name }) => name), "Best peer ÷ respool"]);
await runParts({ cold, agent, anthropic, mcp, intercepted, json, stream, history, many, record }, namedParts);
