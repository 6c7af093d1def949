// How each server gets its recordings, and how it starts: replaying, or recording when given an upstream.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse, stringify } from "yaml";
import { startProbed } from "../../test/support/memory/probed-server.ts";
import { eachOf, post, sendAll } from "./client.ts";
import { MCP_PATH } from "./traffic.ts";

const bench = join(import.meta.dirname, "..");
export const CLI = join(bench, "../dist/cli/main.js");
const originOf = (upstream) => new URL(upstream.url).origin;

async function record(contender, dir, upstream, calls) {
  const server = await startProbed(contender.args(dir, upstream));
  await sendAll(server.port, eachOf(calls.map(({ marker: _, ...call }) => call)));
  // A peer may write after it has answered.
  await server.usage();
  await server.kill();
}

/** Calls of one length differ only in their markers. */
const areAlike = (calls) => calls.every(({ body }) => body.length === calls[0].body.length);

/** Peers slow down with every recording they make, so of calls that are alike each makes one, and that is copied. */
async function recordAndCopy(contender, dir, upstream, calls, edit = (text) => text) {
  const [recorded, copied] = areAlike(calls) ? [calls.slice(0, 1), calls.slice(1)] : [calls, []];
  await record(contender, dir, upstream, recorded);
  for (const file of readdirSync(dir, { recursive: true }).filter((name) => /\.json5?$/.test(name))) {
    const text = edit(readFileSync(join(dir, file), "utf8"));
    writeFileSync(join(dir, file), text);
    for (const { marker } of copied)
      writeFileSync(
        join(dir, file.replace(/\.json/, `-${marker}.json`)),
        text.replaceAll(calls[0].marker, marker),
      );
  }
}

export function respoolBuild(name, cli) {
  const configIn = (dir) => join(dir, "respool.config.mjs");
  const contender = {
    name,
    args: (dir, upstream) => [
      ...[cli, "serve", "--dir", dir],
      ...(existsSync(configIn(dir)) ? ["--config", configIn(dir)] : []),
      ...(upstream ? ["--mode", "auto", "--upstream", upstream.url] : ["--mode", "strict"]),
    ],
    seed(dir, upstream, calls) {
      // OpenAI's calls need no config, and loading one would add to the start-up.
      if (calls[0].path) {
        const config = {
          upstreams: { anthropic: upstream.url },
          mcp: { orders: originOf(upstream) + MCP_PATH },
        };
        writeFileSync(configIn(dir), `export default ${JSON.stringify(config)}`);
      }
      return record(contender, dir, upstream, calls);
    },
  };
  return contender;
}

export const respool = respoolBuild("respool", CLI);

export const aimock = {
  name: "aimock",
  args: (dir, upstream) => [
    join(bench, "node_modules/@copilotkit/aimock/dist/cli.js"),
    ...["--log-level", "silent", "--chunk-size", "5", "--fixtures"],
    ...(upstream
      ? [dir, "--record", "--provider-openai", originOf(upstream), "--provider-anthropic", originOf(upstream)]
      : [join(dir, "recorded"), "--strict"]),
  ],
  seed(dir, upstream, calls) {
    // It records Responses only when streamed, and would pace a replay by the timings that it stored.
    const streamed = (call) => ({
      ...call,
      body: JSON.stringify({ ...JSON.parse(call.body), stream: true }),
    });
    const untimed = (text) =>
      JSON.stringify(JSON.parse(text), (key, value) => (key === "recordedTimings" ? undefined : value), 2);
    return recordAndCopy(aimock, dir, upstream, calls.map(streamed), untimed);
  },
};

const talkback = {
  name: "talkback",
  args: (dir, upstream) => [
    join(bench, "servers/talkback.js"),
    dir,
    ...(upstream ? [originOf(upstream)] : []),
  ],
  seed: (dir, upstream, calls) => recordAndCopy(talkback, dir, upstream, calls),
};

const proxay = {
  name: "proxay",
  args: (dir, upstream) => [join(bench, "servers/proxay.js"), dir, ...(upstream ? [originOf(upstream)] : [])],
  async seed(dir, upstream, calls) {
    if (!areAlike(calls)) return record(proxay, dir, upstream, calls);
    await record(proxay, dir, upstream, calls.slice(0, 1));
    const tape = join(dir, "tape.yml");
    const entry = stringify(parse(readFileSync(tape, "utf8")).http_interactions, { lineWidth: 0 });
    const entries = calls.map(({ marker }) => entry.replaceAll(calls[0].marker, marker));
    writeFileSync(tape, `http_interactions:\n${entries.join("")}`);
  },
};

export const bare = {
  name: "bare",
  args: (dir) => [join(bench, "servers/bare.js"), join(dir, "reply")],
  async seed(dir, upstream, [first]) {
    writeFileSync(join(dir, "reply"), (await post(new URL(upstream.url).port, first.body, first)).bytes);
  },
};

export const PEERS = [aimock, talkback, proxay];

export async function seeded(contender, dir, upstream, calls) {
  mkdirSync(dir, { recursive: true });
  await contender.seed(dir, upstream, calls);
  return { name: contender.name, dir, start: () => startProbed(contender.args(dir)) };
}
