import { expect, test } from "vitest";
import { everythingIn, filesIn, proxy, temporaryDir, upstream } from "../support/setting.ts";
import { sendError } from "../support/upstream.ts";

const body = { model: "gpt-5", input: "Hello" };

test.for([
  ["auto", "replayed", "recorded", 1],
  ["strict", "replayed", "miss", 0],
  ["record", "recorded", "recorded", 2],
  ["off", "passed", "passed", 2],
])("%s: a recorded request is %s, a new one %s", async ([mode, known, unknown, liveCalls]) => {
  const dir = temporaryDir();
  await (await proxy({ dir, upstream: (await upstream()).url })).post(body);
  const before = everythingIn(dir);
  const live = await upstream();
  const { post } = await proxy({ dir, upstream: live.url, mode });
  expect((await post(body)).headers.get("x-respool")).toBe(known);
  expect((await post({ ...body, input: "New" })).headers.get("x-respool")).toBe(unknown);
  expect(live.requests).toHaveLength(liveCalls);
  expect(everythingIn(dir) === before).toBe(mode === "strict" || mode === "off");
});

test.for([401, 403, 408, 409, 429, 500, 503])(
  "a %i passes through unrecorded, unless recordErrors",
  async (status) => {
    const dir = temporaryDir();
    const { url } = await upstream(({ response }) => sendError(response, status));
    const passed = await (await proxy({ dir, upstream: url })).post(body);
    expect([passed.status, passed.headers.get("x-respool")]).toEqual([status, "passed"]);
    expect(filesIn(dir)).toEqual([]);

    await (await proxy({ dir, upstream: url, recordErrors: true })).post(body);
    const replayed = await (await proxy({ dir })).post(body);
    expect([replayed.status, await replayed.text()]).toEqual([status, await passed.text()]);
  },
);

test.for([400, 404, 422])("a %i is an answer, and is recorded, also for stream: true", async (status) => {
  const dir = temporaryDir();
  const { url } = await upstream(({ response }) => sendError(response, status, "No such model."));
  await (await proxy({ dir, upstream: url })).post({ ...body, stream: true });
  const { openai } = await proxy({ dir });
  await expect(openai.responses.create({ ...body, stream: true })).rejects.toThrow(
    `${status} No such model.`,
  );
});

test.for([401, 500])("a %i while re-recording leaves the old recording", async (status) => {
  const dir = temporaryDir();
  await (await proxy({ dir, upstream: (await upstream()).url })).post(body);
  const before = everythingIn(dir);
  const { url } = await upstream(({ response }) => sendError(response, status));
  const rerecording = await proxy({ dir, upstream: url, mode: "record" });
  expect((await rerecording.post(body)).status).toBe(status);
  await rerecording.close();
  expect(everythingIn(dir)).toBe(before);
});

test("the SDK's retry after a 429 becomes the first take", async () => {
  const dir = temporaryDir();
  const { url } = await upstream(({ number, response }) =>
    number === 1 ? sendError(response.setHeader("retry-after-ms", "1"), 429) : "Second try",
  );
  await (await proxy({ dir, upstream: url })).openai.responses.create(body);
  expect((await (await proxy({ dir })).openai.responses.create(body)).output_text).toBe("Second try");
});
