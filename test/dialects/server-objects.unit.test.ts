import { toFile } from "openai";
import { expect, test } from "vitest";
import { Store } from "../../src/store/store.ts";
import { rekeySession } from "../../src/upkeep/rekey/rekey-session.ts";
import { downgrade } from "../support/format-1.ts";
import { proxy, temporaryDir, upstream } from "../support/setting.ts";
import { sendJson } from "../support/upstream.ts";

const model = "gpt-5";

/** A server whose answers are the documents that were attached last. A file is ready at its second poll. */
async function library() {
  const files = new Map();
  const polled = new Set();
  let attached = [];
  return upstream(({ method, path, body, bytes, number, response }) => {
    const send = (value) => sendJson(response, value, 200, { "openai-poll-after-ms": "1" });
    const last = path.split("/").at(-1);
    if (last === "responses")
      return attached
        .map((id) => files.get(id))
        .sort()
        .join(", ");
    if (last === "runs" || last === "search")
      return send({ id: `run_${number}`, found: files.get(attached.at(-1)) });
    if (path === "/v1/files" && method === "POST") {
      files.set(`file-${number}`, /\d+ days/.exec(bytes.toString())[0]);
      return send({ id: `file-${number}` });
    }
    if (method === "GET") {
      const status = polled.has(last) ? "completed" : "in_progress";
      polled.add(last);
      return send({ id: last, status });
    }
    if (last === "files") attached = [...attached, body.file_id];
    if (last === "vector_stores") attached = [];
    return send({ id: body.file_id ?? `${last}_${number}` });
  });
}

const upload = async (openai, text) =>
  (await openai.files.create({ purpose: "assistants", file: await toFile(Buffer.from(text), "policy.txt") }))
    .id;

async function attach(openai, store, text) {
  await openai.vectorStores.files.createAndPoll(store, { file_id: await upload(openai, text) });
}

async function ask(openai, store) {
  const tools = [{ type: "file_search", vector_store_ids: [store] }];
  return (await openai.responses.create({ model, input: "How long?", tools })).output_text;
}

const rag =
  (...texts) =>
  async ({ openai }) => {
    const { id } = await openai.vectorStores.create({ name: "Policies" });
    for (const text of texts) await attach(openai, id, text);
    return ask(openai, id);
  };

async function setting() {
  const dir = temporaryDir();
  const { url } = await library();
  const run = async (app, options) => {
    const started = await proxy({ dir, ...options });
    return app(started).finally(() => started.close({ passed: false }));
  };
  return { dir, strict: run, auto: (app) => run(app, { upstream: url }) };
}

test("an edited document does not keep its old answer", async () => {
  const { auto, strict } = await setting();
  expect(await auto(rag("30 days"))).toBe("30 days");
  expect(await auto(rag("14 days"))).toContain("14 days");
  expect(await strict(rag("30 days"))).toBe("30 days");
  expect(await strict(rag("14 days"))).toContain("14 days");
});

test("a miss names the server object that changed", async () => {
  const { auto, strict } = await setting();
  await auto(rag("30 days", "7 days"));
  await expect(strict(rag("30 days"))).rejects.toThrow(/server object vector_stores_1/);
});

test("neither the order of uploads nor polling counts", async () => {
  const { auto, strict } = await setting();
  const answer = await auto(rag("30 days", "7 days"));
  expect(await strict(rag("7 days", "30 days"))).toBe(answer);
  const inParallel = async ({ openai }) => {
    const { id } = await openai.vectorStores.create({ name: "Policies" });
    const unpolled = async () =>
      openai.vectorStores.files.create(id, { file_id: await upload(openai, "30 days") });
    await Promise.all([attach(openai, id, "7 days"), unpolled()]);
    return ask(openai, id);
  };
  expect(await strict(inParallel)).toBe(answer);
});

test("the files of a batch may be listed in any order", async () => {
  const { auto, strict } = await setting();
  const batch =
    (file_ids) =>
    async ({ openai }) =>
      (await openai.vectorStores.fileBatches.create("vs_1", { file_ids })).id;
  const id = await auto(batch(["file-1", "file-2"]));
  expect(await strict(batch(["file-2", "file-1"]))).toBe(id);
});

test("the very same question is another once its store has changed, also a store that the run did not make", async () => {
  const { auto, strict } = await setting();
  const app = async ({ openai }) => {
    const before = await ask(openai, "vs_old");
    await attach(openai, "vs_old", "30 days");
    return [before, await ask(openai, "vs_old")];
  };
  expect(await auto(app)).toEqual(["", "30 days"]);
  expect(await strict(app, { repeat: "cycle" })).toEqual(["", "30 days"]);
});

test("a change reaches a question through the objects between them", async () => {
  const { auto } = await setting();
  const app =
    (text) =>
    async ({ openai }) => {
      const store = await openai.vectorStores.create({ name: "Policies" });
      const tool_resources = { file_search: { vector_store_ids: [store.id] } };
      const assistant = await openai.beta.assistants.create({ model, tool_resources });
      await attach(openai, store.id, text);
      return (await openai.beta.threads.runs.create("thread_1", { assistant_id: assistant.id })).found;
    };
  expect(await auto(app("30 days"))).toBe("30 days");
  expect(await auto(app("14 days"))).toBe("14 days");
});

test("the order of a thread's messages counts", async () => {
  const { auto, strict } = await setting();
  const app =
    (texts) =>
    async ({ openai }) => {
      for (const content of texts)
        await openai.beta.threads.messages.create("thread_1", { role: "user", content });
      return (await openai.beta.threads.runs.create("thread_1", { assistant_id: "asst_1" })).id;
    };
  const id = await auto(app(["Yes", "No"]));
  expect(await strict(app(["Yes", "No"]))).toBe(id);
  await expect(strict(app(["No", "Yes"]))).rejects.toThrow("server object thread_1");
});

test.each([2, 1])("the question still matches after rekey under a new rule (format %i)", async (format) => {
  const { dir, auto, strict } = await setting();
  await auto(rag("30 days"));
  if (format === 1) await downgrade(dir);
  const rules = { ignore: ["purpose", "name", "model"] };
  await rekeySession(new Store(dir).session("default"), rules, { dryRun: false });
  expect(await strict(rag("30 days"), rules)).toBe("30 days");
});

test("an answer of format 1 is not served after its document was edited", async () => {
  const { dir, auto, strict } = await setting();
  await auto(rag("30 days"));
  await downgrade(dir);
  expect(await auto(rag("14 days"))).toContain("14 days");
  expect(await strict(rag("14 days"))).toContain("14 days");
  expect(await strict(rag("30 days"))).toBe("30 days");
});

const DETACH = (openai) => openai.vectorStores.files.delete("file-1", { vector_store_id: "vs_1" });
const ATTACH = (openai) => openai.vectorStores.files.create("vs_1", { file_id: "file-1" });
const labelling = (year) => (openai) =>
  openai.vectorStores.files.update("file-1", { vector_store_id: "vs_1", attributes: { year } });

test.for([
  ["detaching and attaching", [DETACH, ATTACH]],
  ["two updates", [labelling(2025), labelling(2026)]],
])("for one file, the order of %s counts", async ([, steps]) => {
  const { auto, strict } = await setting();
  const app =
    (order) =>
    async ({ openai }) => {
      for (const step of order) await step(openai);
      return (await openai.post("/vector_stores/vs_1/search", { body: { query: "Days?" } })).id;
    };
  const id = await auto(app(steps));
  expect(await strict(app(steps))).toBe(id);
  await expect(strict(app(steps.toReversed()))).rejects.toThrow("server object vs_1");
});

test("a listing is not replayed after another upload", async () => {
  const { auto, strict } = await setting();
  const app =
    (...texts) =>
    async ({ openai }) => {
      for (const text of texts) await upload(openai, text);
      return (await openai.get("/files")).status;
    };
  const first = await auto(app("30 days", "7 days"));
  expect(await auto(app("14 days"))).not.toBe(first);
  expect(await strict(app("7 days", "30 days"))).toBe(first);
});
