// The same work at two sizes, ten times apart. docs/performance.md has the method.
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { responses } from "../src/dialects/responses/index.ts";
import { identifyRequest } from "../src/matching/identity.ts";
import { startProbed } from "../test/support/probed-server.ts";
import { startUpstream } from "../test/support/upstream.ts";
import { eachOf, post, sendAll } from "./support/client.ts";
import { CLI, respool } from "./support/contenders.ts";
import { figure, megabytes, printHeader, printRow, runParts, scratchDir } from "./support/report.ts";
import { callFor, markerOf, roundOf, startModel } from "./support/traffic.ts";

/** Records the calls in order, and gives the folder and the bytes that crossed the wire. */
async function recorded(calls, model) {
  const dir = scratchDir();
  const server = await startProbed(respool.args(dir, model));
  let wireBytes = 0;
  for (const { body } of calls) wireBytes += body.length + (await post(server.port, body)).bytes.length;
  await Promise.all([server.kill(), model.close()]);
  return { dir, wireBytes, calls: calls.map(({ body }) => ({ body })) };
}

async function pool(count) {
  const { dir, wireBytes } = await recorded([callFor(0)], await startModel());
  const folder = join(dir, "default");
  const first = readFileSync(join(folder, readdirSync(folder)[0]), "utf8");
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

const OPERATIONS = {
  replay: ({ dir, calls }) => onServer(dir, ({ port }) => sendAll(port, eachOf(calls), 1)),
  miss: ({ dir, calls }) =>
    onServer(dir, async ({ port }) => {
      const { bytes } = await post(port, calls.at(-1).body.toString().replace("gpt-5-mini", "gpt-5"));
      if (!bytes.includes("Nearest recording")) throw new Error(`Not explained: ${bytes}`);
    }),
  show: ({ dir }) => command("show", "default", "--dir", dir),
  export: ({ dir }) => command("export", "--format", "rows", "--dir", dir),
  viewer: ({ dir }) =>
    onServer(dir, async ({ url }) => {
      for (const route of ["sessions", "session", "steps", "timeline", "recordings"]) {
        const reply = await fetch(url.replace("/v1", `/_respool/viewer/${route}?session=default`));
        if (!reply.ok) throw new Error(`${route}: ${await reply.text()}`);
        await reply.arrayBuffer();
      }
    }),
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

printHeader(["Size", "On the wire", "Disk ÷ wire", ...Object.keys(OPERATIONS)]);
await runParts({
  pool: compare("100,000 recordings", pool, 100_000),
  agent: compare("300-turn agent", agent, 300),
  stream: compare("50,000-event stream", stream, 50_000),
  image: compare("50 MB image", image, 50),
});
