// respool beside its peers and a bare server. docs/performance.md has the method.
import { startProbed } from "../test/support/probed-server.ts";
import { eachOf, post, sendAll } from "./support/client.ts";
import { bare, CONTENDERS, seeded } from "./support/contenders.ts";
import { figure, median, megabytes, printHeader, printRow, runParts, scratchDir } from "./support/report.ts";
import { callFor, roundOf, seededRandom, startModel } from "./support/traffic.ts";

const ROUNDS = 11;
const ROUND_MS = 600;
const WARM_UP_MS = 2500;
const range = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** `samples` holds each contender's figures under its name. */
function report(work, samples) {
  const medians = new Map(Object.entries(samples).map(([name, values]) => [name, median(values)]));
  const peers = ["aimock", "talkback", "proxay"].flatMap((name) => medians.get(name) ?? []);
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
  for (let round = 0; round < rounds; round++)
    for (const entrant of entrants) samples[entrant.name].push(await measure(entrant));
  return samples;
}

async function seedAll(calls, events) {
  const model = await startModel(events);
  const entrants = [];
  for (const contender of CONTENDERS) entrants.push(await seeded(contender, scratchDir(), model, calls));
  await model.close();
  return entrants;
}

/** The bare server has one reply for all. */
const checkedBy = (name, call) => call && (name === bare.name ? { body: call.body } : call);

async function cpuPerRequest({ name, server }, next) {
  const before = await server.usage();
  const count = await sendAll(server.port, () => checkedBy(name, next()));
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
  report("300-event stream (µs)", await steadyCpu(await seedAll([call], 300), () => call));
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
  const [own, ...others] = entrants;
  const [small] = await seedAll(calls.slice(0, 10));
  const { ten, ...samples } = await steadyCpu(
    [{ ...own, prime: calls }, { ...small, name: "ten", pick: randomOf(calls.slice(0, 10)) }, ...others],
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
  report("Start to first answer, 10,000 recordings (ms)", await interleave(entrants, startUp, 5));
  report("Peak memory by then (MB)", peaks);
}

async function cold() {
  const calls = range(500, (index) => callFor(index));
  const totals = Object.fromEntries(CONTENDERS.map(({ name }) => [name, []]));
  const hitEachOnce = async ({ name, start }) => {
    const server = await start();
    const micros = await cpuPerRequest({ name, server }, eachOf(calls));
    totals[name].push((await server.usage()).cpuMicros / 1000);
    await server.kill();
    return micros;
  };
  report(
    "Cold: a new process, 500 recordings hit once each (µs)",
    await interleave(await seedAll(calls), hitEachOnce, 5),
  );
  report("That process's whole CPU time, start included (ms)", totals);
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
  await interleave([direct, ...proxies], firstByte, 50);
  const { direct: floor, ...samples } = await interleave([direct, ...proxies], firstByte, 151);
  const added = Object.entries(samples).map(([name, values]) => [
    name,
    values.map((ms) => ms - median(floor)),
  ]);
  report("First byte added while recording (ms)", Object.fromEntries(added));
  for (const { server } of proxies) await server.kill();
  await model.close();
}

printHeader(["Work", ...CONTENDERS.map(({ name }) => name), "Best peer ÷ respool"]);
await runParts({ json, stream, history, many, cold, record });
