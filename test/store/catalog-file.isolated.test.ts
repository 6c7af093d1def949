import {
  existsSync,
  readdirSync,
  readFileSync,
  rmSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { basename, join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Secrets } from "../../src/redaction/secrets.ts";
import { LARGE_SESSION, SessionStore } from "../../src/store/store.ts";
import { openRedacted } from "../../src/transcript/open-redacted.ts";
import { proxy, recordingsIn, temporaryDir, upstream } from "../support/setting.ts";

vi.mock("../../src/store/store.ts", async (original) => ({ ...(await original()), LARGE_SESSION: 80 }));

const WORD = "marzipan-lighthouse";
const model = "gpt-4.1-mini";

/** A large session whose files count as settled, unless `areFresh`. */
async function setUp({ areFresh = false } = {}) {
  const [dir, cache] = [temporaryDir(), temporaryDir()];
  vi.stubEnv("XDG_CACHE_HOME", cache);
  const { openai } = await proxy({ dir, mode: "auto", upstream: (await upstream(() => "Yes")).url });
  await openai.responses.create({ model, input: `Is ${WORD} ready?` });
  const text = readFileSync(join(dir, recordingsIn(dir)[0]), "utf8");
  const pathOf = (number) => join(dir, "default", `is-${WORD}.${String(number).padStart(20, "0")}.json`);
  for (let number = 1; number <= LARGE_SESSION; number++)
    writeFileSync(pathOf(number), text.replaceAll("ready?", `ready for order ${number}?`));
  const read = vi.spyOn(SessionStore.prototype, "read");
  vi.spyOn(SessionStore.prototype, "changedSince").mockReturnValue(areFresh);
  onTestFinished(() => {
    vi.restoreAllMocks();
    vi.unstubAllEnvs();
  });
  /** As a new process would. */
  const list = async (secrets = [], prices = undefined) => {
    read.mockClear();
    const catalog = openRedacted(dir, new Secrets({ secrets }, []), prices);
    const { row, current, store } = await catalog.session("default");
    const reads = read.mock.calls.length;
    return {
      reads,
      shown: { row, files: current.map(({ file }) => file), last: catalog.inFull(store, current.at(-1)) },
    };
  };
  const folder = join(cache, "respool/catalog");
  const kept = () => readdirSync(folder).flatMap((name) => (name === ".gitignore" ? [] : join(folder, name)));
  return { dir, cache, folder, kept, list, pathOf, read, text };
}

test("a large session is listed again without being read, but for the files that changed", async () => {
  const { list, pathOf, text } = await setUp();
  const first = await list();

  expect(await list()).toEqual({ reads: 1, shown: first.shown });

  writeFileSync(pathOf(1), text.replaceAll(model, "gpt-4.1-nano"));
  writeFileSync(pathOf(2), "{");
  rmSync(pathOf(3));
  const { reads, shown } = await list();
  expect(reads).toBe(3);
  expect(shown.row).toMatchObject({ calls: LARGE_SESSION - 1, damaged: 1, models: [model, "gpt-4.1-nano"] });
});

test("a new secret or price counts although the session was catalogued before", async () => {
  const { list } = await setUp();
  const { shown } = await list();
  expect(JSON.stringify(shown)).toContain(WORD);

  expect(JSON.stringify(await list([new RegExp(WORD)]))).not.toContain(WORD);
  await list();
  expect((await list([], { [model]: { input: 900, output: 900 } })).shown.row.costUsd).toBeGreaterThan(
    shown.row.costUsd,
  );
});

test("a miss is explained alike from the catalog, which holds no text and which git ignores", async () => {
  const { dir, folder, kept, list, read } = await setUp();
  const miss = async () => {
    const { openai } = await proxy({ dir, mode: "strict" });
    read.mockClear();
    return openai.responses
      .create({ model, input: `Is ${WORD} ready for order 77 now?` })
      .catch(({ message }) => message);
  };
  const first = await miss();
  expect(first).toContain("00077.json");

  expect(await miss()).toBe(first);
  expect(read.mock.calls.length).toBeLessThan(20);

  await list();
  expect(kept()).toHaveLength(2);
  for (const path of kept())
    expect(readFileSync(path, "latin1")).not.toMatch(/marzipan|gpt-4|resp_|responses/);
  expect(readFileSync(join(folder, ".gitignore"), "utf8")).toBe("*\n");
});

test("a catalog that is damaged or cannot be written changes nothing", async () => {
  const { cache, kept, list } = await setUp();
  const first = await list();

  writeFileSync(kept()[0], readFileSync(kept()[0]).subarray(0, 500));
  expect(await list()).toEqual(first);

  const bytes = readFileSync(kept()[0]);
  bytes[bytes.lastIndexOf("http") + 1] ^= 2;
  writeFileSync(kept()[0], bytes);
  expect(await list()).toEqual(first);

  rmSync(join(cache, "respool"), { recursive: true });
  writeFileSync(join(cache, "respool"), "not a folder");
  expect(await list()).toEqual(first);
});

test("nothing is kept of files that were written a moment ago", async () => {
  const { cache, list } = await setUp({ areFresh: true });

  await list();

  expect(readdirSync(cache)).toEqual([]);
});

test("catalogs that nothing uses go after a month, or sooner when they take much room", async () => {
  const { folder, kept, list } = await setUp();
  await list();
  const lastUsed = (path, daysAgo) => {
    const time = new Date(Date.now() - daysAgo * 86_400_000);
    utimesSync(path, time, time);
    return path;
  };
  const other = (name, daysAgo, bytes = 10) => {
    writeFileSync(join(folder, name), "");
    truncateSync(join(folder, name), bytes);
    return lastUsed(join(folder, name), daysAgo);
  };
  const paths = [lastUsed(kept()[0], 40), other("old", 31), other("recent", 20)];

  await list();
  expect(paths.map(existsSync)).toEqual([true, false, true]);

  other("huge", 1, 501e6);
  await list();
  expect(paths.map(existsSync)).toEqual([true, false, false]);
});

test("a miss in a large session reads each file once, and a later process opens only a few", async () => {
  const { dir, read, pathOf, text } = await setUp();
  const readHead = vi.spyOn(SessionStore.prototype, "formatOf");
  const miss = async () => {
    const { openai } = await proxy({ dir, mode: "strict" });
    read.mockClear();
    readHead.mockClear();
    const input = `Is ${WORD} ready for the blue lamp now?`;
    const message = await openai.responses.create({ model, input }).catch(({ message }) => message);
    return { message, opened: read.mock.calls.length + readHead.mock.calls.length };
  };

  // A shortlist of eight is read for the nearest recording, and again to see whether `accept` would answer. The nearest
  // is also opened for its name and its model.
  const few = 2 * 8 + 4;
  expect((await miss()).opened).toBeLessThan(LARGE_SESSION + few);

  writeFileSync(pathOf(61), text.replaceAll("ready?", "ready for the blue lamp?"));
  const later = await miss();
  expect(later.opened).toBeLessThan(few);
  expect(later.message).toContain("00061.json");
});

test("a secret that only one recording names stays hidden in the others once the session is catalogued", async () => {
  const { dir, list, pathOf, text } = await setUp();
  const password = "Zq8xK2mW9vLp4Rt7Yb3N";
  const { request, response, ...common } = JSON.parse(text);
  writeFileSync(pathOf(1), text.replaceAll("ready?", `ready? ${password}`));
  writeFileSync(
    pathOf(40),
    JSON.stringify({ ...common, kind: "tool", toolName: "sign_in", input: { password } }),
  );
  await list();

  const { store } = await openRedacted(dir, new Secrets({}, [])).session("default");

  expect(store.read(basename(pathOf(1))).request.body.input).toBe(`Is ${WORD} ready? [redacted]`);
});
