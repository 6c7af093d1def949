import { expect, onTestFinished, test } from "vitest";
import { CLI } from "../../support/cli.ts";
import { startProbed } from "../../support/memory/probed-server.ts";
import { sized } from "../../support/scale.ts";
import { proxy, temporaryDir, upstream } from "../../support/setting.ts";

/** Newer versions of Node have a larger default, which would count towards the heap's limit. */
const SAME_YOUNG_SPACE = "--max-semi-space-size=16";

const MEGABYTE = 2 ** 20;
const long = (number) => `Question ${number} ${"lorem ipsum ".repeat(42_000)}`;
const post = async (url, body) => (await fetch(url, { method: "POST", body: JSON.stringify(body) })).json();
const openRun = ({ url }, options) => post(url.replace("/v1", "/_respool/runs"), options);

/** A strict `serve` with one long recording, in a small heap. */
async function served(heapMegabytes = 300) {
  const dir = temporaryDir();
  await (await proxy({ dir, upstream: (await upstream()).url })).post({ input: long("recorded") });
  const flags = ["--expose-gc", `--max-old-space-size=${heapMegabytes}`, SAME_YOUNG_SPACE];
  const server = await startProbed([...flags, CLI, "serve", "--dir", dir, "--mode", "strict"]);
  onTestFinished(server.kill);
  return server;
}

/** How much more is held after `more` further steps than after the `first`. */
async function growth(server, first, more, step, width = 1) {
  let done = 0;
  const heldAfter = async (count) => {
    const work = async () => {
      while (done < count) await step(done++);
    };
    await Promise.all(Array.from({ length: width }, work));
    return (await server.usage({ collect: true })).heldBytes;
  };
  const early = await heldAfter(first);
  return (await heldAfter(first + more)) - early;
}

test("memory levels off over large misses, also when each has a run that is never finished", async () => {
  const server = await served();
  const miss = async (number) => {
    const { url } = number % 2 ? await openRun(server, {}) : server;
    expect((await post(`${url}/responses`, { input: long(number) })).error.code).toBe("respool_miss");
  };
  expect(await growth(server, 20, sized(30, 586), miss)).toBeLessThan(sized(6, 12) * MEGABYTE);
});

test("memory levels off over runs that are never finished", async () => {
  const server = await served();
  const open = (number) =>
    number % sized(20, 2)
      ? openRun(server, { session: `own-${number}` })
      : post(server.url.replace("/v1", `/s/implicit-${number}/v1/responses`), {});
  // At full size, the first steps fill all that the proxy remembers of ended runs and of misses.
  const grown = await growth(server, sized(2100, 80_000), sized(1000, 20_000), open, 8);
  expect(grown).toBeLessThan(3 * MEGABYTE);
});

test("the oldest of too many open runs says why it is gone", async () => {
  const server = await served();
  const oldest = await openRun(server, {});
  for (let number = 0; number < 2100; number++) await openRun(server, { session: `own-${number}` });
  expect((await post(`${oldest.url}/responses`, {})).error.message).toContain("2000 open runs");
}, 60_000);

test("a run that captures more than the heap can hold fails, and the proxy lives on", async () => {
  const server = await served(100);
  const { id, url } = await openRun(server, { capture: true });
  for (let count = 0; count < 90; count++) await post(`${url}/responses`, { input: long("recorded") });
  const report = await post(server.url.replace("/v1", `/_respool/runs/${id}/finish`), {});
  expect(report).toMatchObject({ counts: { replayed: 90 }, problems: [{ code: "capture_dropped" }] });
  expect(report.entries).toBeUndefined();
});
