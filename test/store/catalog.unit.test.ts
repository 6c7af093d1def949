import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { linksOf } from "../../src/dialects/index.ts";
import { Catalog } from "../../src/store/catalog/catalog.ts";
import { SessionStore } from "../../src/store/store.ts";
import { proxy, recordingsIn, temporaryDir } from "../support/setting.ts";
import { chain, model, pass, readRecordings } from "../support/state.ts";
import { statefulUpstream } from "../support/upstreams/stateful-upstream.ts";

const nameOf = (number) => `copy.${String(number).padStart(20, "0")}.json`;

/** A folder with one real recording, and `copy` to write it again under the id `resp_<number>`. */
async function setUp() {
  const live = { dir: temporaryDir(), upstream: (await statefulUpstream()).url };
  const { result } = await pass(live, chain(["A"]));
  const text = readFileSync(join(live.dir, recordingsIn(live.dir)[0]), "utf8");
  const copy = (session, number) => {
    const file = join(live.dir, session, nameOf(number));
    mkdirSync(join(live.dir, session), { recursive: true });
    writeFileSync(file, text.replace(result[0].id, `resp_${number}`));
    return file;
  };
  return { live, copy };
}

function countReads() {
  const read = vi.spyOn(SessionStore.prototype, "read");
  onTestFinished(() => read.mockRestore());
  return () => read.mock.results.splice(0).filter(({ value }) => value).length;
}

test("after the first lookup, a request reads only the file that it needs", async () => {
  const { live, copy } = await setUp();
  for (let number = 0; number < 200; number++) copy(`session-${number % 10}`, number);
  const { openai } = await proxy(live);
  await openai.responses.retrieve("resp_199");
  const reads = countReads();

  for (let number = 0; number < 20; number++) await openai.responses.retrieve(`resp_${number}`);

  expect(reads()).toBe(20);
});

test("a run that asks about its own responses reads no other file", async () => {
  const { live, copy } = await setUp();
  for (let number = 0; number < 200; number++) copy("default", number);
  const { openai } = await proxy(live);
  // The first miss outlines the session, since any request may hold a password that a recording hides.
  const { id } = await openai.responses.create({ model, input: "B", background: true });
  const reads = countReads();

  for (let poll = 0; poll < 4; poll++) await openai.responses.retrieve(id);
  await openai.responses.inputItems.list(id);

  // Each of the run's four files is read twice, and one once more for its evidence.
  expect(reads()).toBeLessThanOrEqual(9);
});

test("paging through a long chain reads each turn a fixed number of times", async () => {
  const live = { dir: temporaryDir(), upstream: (await statefulUpstream(() => "Yes")).url };
  const { result } = await pass(live, chain(Array(30).fill("More?")));
  const { openai } = await proxy(live);
  const reads = countReads();

  const items = [];
  for await (const item of openai.responses.inputItems.list(result.at(-1).id, { limit: 2 })) items.push(item);

  expect(items).toHaveLength(59);
  // Once for its outline, once for its ids, and once to serve it.
  expect(reads()).toBe(90);
});

test("files that appear or go while the proxy runs are seen", async () => {
  const { live, copy } = await setUp();
  const { url } = await proxy({ dir: live.dir });
  const status = async () => (await fetch(`${url}/responses/resp_1`)).status;

  expect(await status()).toBe(400);
  const file = copy("new", 1);
  expect(await status()).toBe(200);
  rmSync(file);
  expect(await status()).toBe(400);
});

test("100,000 recordings are each read once", async () => {
  const [recording] = readRecordings((await setUp()).live.dir);
  const names = Array.from({ length: 100_000 }, (_, number) => nameOf(number));
  let reads = 0;
  const read = (file) => {
    reads++;
    return {
      ...recording,
      response: { ...recording.response, body: [JSON.stringify({ id: `resp_${file}` })] },
    };
  };
  const session = {
    folder: "pool",
    files: () => names,
    allFiles: () => names,
    stamp: () => "same",
    changedSince: () => false,
    read,
    readIfSound: read,
  };
  const index = new Catalog({ sessions: () => [session] }, linksOf);

  for (const name of [names[0], names[50_000], names[99_999]])
    expect([...index.bySession(`resp_${name}`, session)].flat()).toMatchObject([{ file: name }]);
  expect(reads).toBe(100_003);
});
