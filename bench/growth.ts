// The same work at several sizes. docs/reference/performance.md has the method.

import { execFileSync, spawn } from "node:child_process";
import { randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { cpSync, readdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { responses } from "../src/dialects/responses/index.ts";
import { identifyRequest } from "../src/matching/identity.ts";
import { startProbed } from "../test/support/memory/probed-server.ts";
import { startUpstream } from "../test/support/upstream.ts";
import { eachOf, post, sendAll } from "./support/client.ts";
import { CLI, respool } from "./support/contenders.ts";
import { figure, megabytes, printHeader, printRow, runParts, scratchDir } from "./support/report.ts";
import { callFor, markerOf, prose, roundOf, startModel } from "./support/traffic.ts";

/** Records the calls in order, and gives the folder and the bytes that crossed the wire. */
async function recorded(calls, model) {
  const dir = scratchDir();
  const server = await startProbed(respool.args(dir, model));
  let wireBytes = 0;
  for (const { body } of calls) wireBytes += body.length + (await post(server.port, body)).bytes.length;
  await Promise.all([server.kill(), model.close()]);
  return { dir, wireBytes, calls: calls.map(({ body }) => ({ body })) };
}

async function pool(count, session = "default") {
  const { dir, wireBytes } = await recorded([callFor(0)], await startModel());
  const folder = join(dir, session);
  renameSync(join(dir, "default"), folder);
  const firstFile = join(folder, readdirSync(folder)[0]);
  const first = readFileSync(firstFile, "utf8").replace('"session": "default"', `"session": "${session}"`);
  writeFileSync(firstFile, first);
  // Copies, since recording them all would take longer than the rest together.
  for (let index = 1; index < count; index++) {
    const text = first.replaceAll(markerOf(0), markerOf(index)).replace(/(resp|msg)_\w{6}/g, `$1_${index}`);
    writeFileSync(
      join(folder, `${(await identifyRequest(JSON.parse(text).request, responses, {})).stem}.json`),
      text,
    );
  }
  const calls = Array.from({ length: count / 10 }, (_, index) => callFor(index * 10));
  return { dir, wireBytes: wireBytes * count, calls };
}

/** An agent that resends its whole history, so the bytes grow with the square of the turns. */
async function agent(turns) {
  const items = Array.from({ length: turns / 2 }, (_, round) => roundOf(round)).flat();
  const inputs = Array.from({ length: turns }, (_, turn) => items.slice(0, 2 * turn + 1));
  const model = await startUpstream(({ body }) => items[body.input.length]);
  return recorded(
    inputs.map((input) => callFor(0, { input })),
    model,
  );
}

const stream = async (events) => recorded([callFor(0, { stream: true })], await startModel(events));

async function image(size) {
  const image_url = `data:image/png;base64,${randomBytes((size * 1e6 * 3) / 4).toString("base64")}`;
  return recorded([callFor(0, { content: [{ type: "input_image", image_url }] })], await startModel());
}

async function onServer(dir, act) {
  const server = await startProbed(respool.args(dir));
  await act(server);
  const usage = await server.usage();
  await server.kill();
  return usage;
}

async function command(...args) {
  const preload = new URL("support/exit-usage.js", import.meta.url).href;
  const child = spawn(process.execPath, ["--import", preload, CLI, ...args], {
    stdio: ["ignore", "ignore", "ignore", "pipe"],
  });
  const [usage, [code]] = await Promise.all([json(child.stdio[3]), once(child, "exit")]);
  if (code !== 0) throw new Error(`respool ${args.join(" ")} exited with ${code}`);
  return usage;
}

async function miss(port, body, options) {
  const { bytes } = await post(port, body, options);
  if (!bytes.includes("Nearest recording")) throw new Error(`Not explained: ${bytes}`);
}

const view = (dir, routes) =>
  onServer(dir, async ({ url }) => {
    for (const route of routes) {
      const reply = await fetch(url.replace("/v1", `/_respool/viewer/${route}?session=default`));
      if (!reply.ok) throw new Error(`${route}: ${await reply.text()}`);
      await reply.arrayBuffer();
    }
  });

const missLast = ({ dir, calls }) =>
  onServer(dir, ({ port }) => miss(port, calls.at(-1).body.toString().replace("gpt-5-mini", "gpt-5")));

/** In order: the first miss and the viewer leave a catalog, which those after them find. */
const OPERATIONS = {
  replay: ({ dir, calls }) => onServer(dir, ({ port }) => sendAll(port, eachOf(calls), 1)),
  miss: missLast,
  "miss, catalogued": missLast,
  viewer: ({ dir }) => view(dir, ["sessions", "session", "steps", "timeline", "recordings"]),
  "first page, catalogued": ({ dir }) => view(dir, ["session", "steps"]),
  show: ({ dir }) => command("show", "default", "--dir", dir),
  export: ({ dir }) => command("export", "--format", "rows", "--dir", dir),
};

const bytesIn = (folder) =>
  readdirSync(folder).reduce((sum, file) => sum + statSync(join(folder, file)).size, 0);
const grown = (small, large) => `${(large / small).toFixed(1)}×`;

const compare = (name, make, size) => async () => {
  const [small, large] = [await make(size / 10), await make(size)];
  const cells = [];
  for (const operate of Object.values(OPERATIONS)) {
    const [before, after] = [await operate(small), await operate(large)];
    const time = `${figure(after.cpuMicros / 1e6)} s (${grown(before.cpuMicros, after.cpuMicros)})`;
    cells.push(
      `${time}, ${figure(megabytes(after.peakBytes))} MB (${grown(before.peakBytes, after.peakBytes)})`,
    );
  }
  const wire = `${figure(megabytes(large.wireBytes))} MB (${grown(small.wireBytes, large.wireBytes)})`;
  printRow([name, wire, (bytesIn(join(large.dir, "default")) / large.wireBytes).toFixed(2), ...cells]);
};

/** The CPU seconds that a running proxy spends on `act`. */
async function secondsFor(args, act) {
  const server = await startProbed(args);
  try {
    const before = await server.usage();
    await act(server.port);
    return ((await server.usage()).cpuMicros - before.cpuMicros) / 1e6;
  } finally {
    await server.kill();
  }
}

/** A strict proxy's arguments, for a folder that holds this call, recorded under this config. */
async function replaying(call, config) {
  const [dir, model] = [scratchDir(), await startModel()];
  writeFileSync(join(dir, "respool.config.mjs"), `export default ${config};`);
  await secondsFor(respool.args(dir, model), (port) => sendAll(port, eachOf([call])));
  await model.close();
  return respool.args(dir);
}

async function changedPrompt(count) {
  const { dir } = await recorded([callFor(0)], await startModel());
  const sessions = Array.from({ length: count }, (_, index) => `test-${index}`);
  for (const session of sessions) cpSync(join(dir, "default"), join(dir, session), { recursive: true });
  const calls = sessions.map((session) => ({ ...callFor(0), path: `/s/${session}/v1/responses` }));
  const changed = callFor(0, { instructions: `${prose(1100)} Be brief.` }).body;
  return {
    hits: await secondsFor(respool.args(dir), (port) => sendAll(port, eachOf(calls), 1)),
    misses: await secondsFor(respool.args(dir), async (port) => {
      for (const call of calls) await miss(port, changed, call);
    }),
  };
}

/** An app that makes the one call in its argument, for `respool run`. */
const appFor = ({ body }) => [
  process.execPath,
  "-e",
  'fetch(process.env.OPENAI_BASE_URL + "/responses", { method: "POST", body: process.argv[1] }).then((reply) => process.exit(reply.ok ? 0 : 1))',
  body.toString(),
];

/** The CPU seconds of a command that records one more call into a session with a transcript. */
async function oneMoreCall(count) {
  const [{ dir }, model] = [await pool(count, "large"), await startModel()];
  const manifest = { respool: 1, session: "large", used: readdirSync(join(dir, "large")), obsolete: [] };
  writeFileSync(join(dir, "large/session.json"), JSON.stringify(manifest));
  // The catalog takes in only files that have stopped changing.
  await sleep(2000);
  const add = (index) =>
    command(
      ...["run", "--dir", dir, "--session", "large", "--mode", "auto", "--upstream", model.url],
      ...["--", ...appFor(callFor(index))],
    );
  const first = await add(count);
  const later = await add(count + 1);
  await model.close();
  return {
    "one more call, with no catalog yet": first.cpuMicros / 1e6,
    "one more call": later.cpuMicros / 1e6,
  };
}

/** The CPU seconds to accept an edited prompt in each session, and then to compare them all with the last commit. */
async function acceptedEdit(count) {
  const [project, model] = [scratchDir(), await startModel()];
  const dir = join(project, "recordings");
  const passOver = (mode, edit) =>
    secondsFor([CLI, "serve", "--dir", dir, "--mode", mode, "--upstream", model.url], async (port) => {
      for (let index = 0; index < count; index++) {
        const control = async (route, body) =>
          JSON.parse((await post(port, JSON.stringify(body), { path: `/_respool/${route}` })).bytes);
        const { id } = await control("runs", { session: `test-${index}` });
        await sendAll(port, eachOf([{ ...callFor(index, edit), path: `/r/${id}/v1/responses` }]), 1);
        await control(`runs/${id}/finish`, { passed: true });
      }
    });
  await passOver("auto");
  const git = (...args) =>
    execFileSync("git", ["-c", "user.name=bench", "-c", "user.email=bench@example.com", ...args], {
      cwd: project,
    });
  git("init", "-q");
  git("add", ".");
  git("commit", "-qm", "Record");
  const accept = await passOver("accept", { instructions: `${prose(1100)} Be brief.` });
  await model.close();
  return { accept, diff: (await command("diff", "--dir", dir)).cpuMicros / 1e6 };
}

async function variables(count) {
  const withIds = () =>
    callFor(0, { instructions: Array.from({ length: count }, () => randomUUID()).join(" ") });
  const args = await replaying(withIds(), '{ variables: { id: "uuid" } }');
  return { hit: await secondsFor(args, (port) => sendAll(port, eachOf([withIds()]))) };
}

/** From the manual's example of `sanitize`. */
const ADDRESS = /(?<!\\|\\u[\da-f]{0,3})[\w.+-]{1,64}@corp\.test\b/gi;

async function sanitized(kilobytes) {
  const encrypted_content = randomBytes(kilobytes * 750).toString("base64url");
  const call = callFor(0, { history: [{ type: "reasoning", id: "rs_1", summary: [], encrypted_content }] });
  const args = await replaying(
    call,
    `{ sanitize: (recording) => JSON.parse(JSON.stringify(recording).replace(${ADDRESS}, "someone@example.com")) }`,
  );
  return { hit: await secondsFor(args, (port) => sendAll(port, eachOf([call]))) };
}

/** At three sizes, each twice the one before. */
const doubling = (name, measure, size) => async () => {
  const sizes = [size, size * 2, size * 4];
  const results = [];
  for (const each of sizes) results.push(await measure(each));
  for (const what of Object.keys(results[0])) {
    const seconds = results.map((result) => result[what]);
    const growth = grown(seconds[0], seconds[2]);
    console.log(
      `\n${sizes.map(figure).join(", ")} ${name}, ${what}: ${seconds.map(figure).join(", ")} s (${growth})`,
    );
  }
};

// The proxies and commands inherit it, so no catalog outlasts the benchmark.
process.env.XDG_CACHE_HOME = scratchDir();

printHeader(["Size", "On the wire", "Disk ÷ wire", ...Object.keys(OPERATIONS)]);
await runParts({
  pool: compare("100,000 recordings", pool, 100_000),
  agent: compare("300-turn agent", agent, 300),
  stream: compare("50,000-event stream", stream, 50_000),
  image: compare("50 MB image", image, 50),
  sessions: doubling("sessions", changedPrompt, 200),
  added: doubling("recordings in a session", oneMoreCall, 5000),
  accept: doubling("sessions", acceptedEdit, 125),
  variables: doubling("variable values", variables, 5000),
  sanitize: doubling("KB of encrypted reasoning", sanitized, 10),
});
