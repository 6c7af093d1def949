// How each server gets its recordings, and how it starts: replaying, or recording when given an upstream.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse, stringify } from "yaml";
import { startProbed } from "../../test/support/probed-server.ts";
import { eachOf, post, sendAll } from "./client.ts";

const bench = join(import.meta.dirname, "..");
export const CLI = join(bench, "../dist/cli/main.js");
const originOf = (upstream) => new URL(upstream.url).origin;

async function record(contender, dir, upstream, calls) {
  const server = await startProbed(contender.args(dir, upstream));
  await sendAll(server.port, eachOf(calls.map(({ body }) => ({ body }))));
  // A peer may write after it has answered.
  await server.usage();
  await server.kill();
}

/** Peers slow down with every recording they make, so each makes one, which is copied for the other calls. */
async function recordAndCopy(contender, dir, upstream, [first, ...rest], edit = (text) => text) {
  await record(contender, dir, upstream, [first]);
  const file = readdirSync(dir, { recursive: true }).find((name) => /\.json5?$/.test(name));
  const text = edit(readFileSync(join(dir, file), "utf8"));
  writeFileSync(join(dir, file), text);
  for (const { marker } of rest)
    writeFileSync(
      join(dir, file.replace(/\.json/, `-${marker}.json`)),
      text.replaceAll(first.marker, marker),
    );
}

export const respool = {
  name: "respool",
  args: (dir, upstream) => [
    CLI,
    "serve",
    "--dir",
    dir,
    ...(upstream ? ["--mode", "auto", "--upstream", upstream.url] : ["--mode", "strict"]),
  ],
  seed: (dir, upstream, calls) => record(respool, dir, upstream, calls),
};

export const aimock = {
  name: "aimock",
  args: (dir, upstream) => [
    join(bench, "node_modules/@copilotkit/aimock/dist/cli.js"),
    ...["--log-level", "silent", "--chunk-size", "5", "--fixtures"],
    ...(upstream
      ? [dir, "--record", "--provider-openai", originOf(upstream)]
      : [join(dir, "recorded"), "--strict"]),
  ],
  seed(dir, upstream, [first, ...rest]) {
    // It records Responses only when streamed, and would pace a replay by the timings that it stored.
    const body = JSON.stringify({ ...JSON.parse(first.body), stream: true });
    const untimed = (text) =>
      JSON.stringify(JSON.parse(text), (key, value) => (key === "recordedTimings" ? undefined : value), 2);
    return recordAndCopy(aimock, dir, upstream, [{ ...first, body }, ...rest], untimed);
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
    writeFileSync(join(dir, "reply"), (await post(new URL(upstream.url).port, first.body)).bytes);
  },
};

export const CONTENDERS = [respool, aimock, talkback, proxay, bare];

export async function seeded(contender, dir, upstream, calls) {
  mkdirSync(dir, { recursive: true });
  await contender.seed(dir, upstream, calls);
  return { name: contender.name, start: () => startProbed(contender.args(dir)) };
}
