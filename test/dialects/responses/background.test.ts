import OpenAI from "openai";
import { expect, test, vi } from "vitest";
import { serve } from "../../support/cli.ts";
import { eventsFor, frameOf, responseFor, says } from "../../support/replies.ts";
import { API_KEY, proxy, recordingsIn, temporaryDir, upstream } from "../../support/setting.ts";
import { model, pass } from "../../support/state.ts";
import { openStream } from "../../support/upstream.ts";
import { statefulUpstream } from "../../support/upstreams/stateful-upstream.ts";

const JOB = { model, input: "Think", background: true };

const polling =
  (limit = 10, job = JOB) =>
  async (openai) => {
    const { id } = await openai.responses.create(job);
    const statuses = [];
    while (statuses.length < limit && statuses.at(-1) !== "completed")
      statuses.push((await openai.responses.retrieve(id)).status);
    return statuses;
  };
const IN_ORDER = ["queued", "in_progress", "completed"];

async function setUp() {
  const openai = await statefulUpstream();
  const strict = { dir: temporaryDir() };
  return { openai, strict, live: { ...strict, upstream: openai.url } };
}

test.for(["next", "cycle"])("polls are recorded and replayed in order with repeat: %s", async (repeat) => {
  const { openai, live, strict } = await setUp();

  expect((await pass({ ...live, repeat }, polling())).result).toEqual(IN_ORDER);
  expect((await pass({ ...live, repeat }, polling())).result).toEqual(IN_ORDER);
  expect((await pass({ ...strict, repeat }, polling())).result).toEqual(IN_ORDER);
  expect(openai.requests).toHaveLength(4);
});

test("polls are recorded in order under respool serve, and a rerun of the app costs nothing", async () => {
  const { openai, live, strict } = await setUp();
  const { url } = await serve(["--dir", live.dir, "--upstream", live.upstream], { cwd: live.dir });
  const client = new OpenAI({ baseURL: url, apiKey: API_KEY });

  expect(await polling()(client)).toEqual(IN_ORDER);
  expect(await polling()(client)).toEqual(["completed"]);
  expect((await pass(strict, polling())).result).toEqual(IN_ORDER);
  expect(openai.requests).toHaveLength(4);
});

test("a poll too many gets the finished response, even with store: false", async () => {
  const { live, strict } = await setUp();
  const job = { ...JOB, store: false };
  await pass(live, polling(10, job));

  const { result } = await pass(strict, async (openai) => {
    const { id } = await openai.responses.create(job);
    for (const _ of IN_ORDER) await openai.responses.retrieve(id);
    return openai.responses.retrieve(id).withResponse();
  });

  expect(result.response.headers.get("x-respool")).toBe("derived");
  expect(result.data.output_text).toBe("[Think]");
});

test("polls that were recorded only in part go on at the upstream", async () => {
  const { live } = await setUp();
  await pass(live, polling(1));

  expect(await pass(live, polling())).toMatchObject({
    result: IN_ORDER,
    counts: { replayed: 2, recorded: 2, derived: 0 },
  });
});

test("in strict an unfinished response is derived once, so a polling app ends in a miss", async () => {
  const { live, strict } = await setUp();
  await pass(live, polling(0));

  const { result, counts } = await pass(strict, (openai) => polling()(openai).catch(({ code }) => code));

  expect(result).toBe("respool_miss");
  expect(counts.derived).toBe(1);
});

test("the 404 for a job that has expired since is not stored", async () => {
  const { openai, live } = await setUp();
  await pass(live, polling(0));
  openai.expire();
  const { openai: client, logs } = await proxy(live);
  const { id } = await client.responses.create(JOB);

  await expect(client.responses.retrieve(id)).rejects.toMatchObject({ status: 404 });
  await expect(client.responses.cancel(id)).rejects.toMatchObject({ status: 404 });
  expect(logs.join()).toContain("Re-record session");
  expect(recordingsIn(live.dir)).toHaveLength(1);
});

test("a cancellation replays between its polls", async () => {
  const { live, strict } = await setUp();
  const app = async ({ responses }) => {
    const { id } = await responses.create(JOB);
    const states = [await responses.retrieve(id), await responses.cancel(id), await responses.retrieve(id)];
    return states.map(({ status }) => status);
  };

  for (const options of [live, strict])
    expect((await pass(options, app)).result).toEqual(["queued", "cancelled", "cancelled"]);
});

test("a stream that the app leaves is recorded to its end, and its resumption replays", async () => {
  const dir = temporaryDir();
  const events = eventsFor({ ...responseFor(JOB, [says("A long answer")]), background: true });
  const openai = await upstream(({ response }) => {
    openStream(response).write(events.slice(0, 2).map(frameOf).join(""));
  });
  const app = (afterLeaving) => async (client) => {
    const seen = [];
    for await (const event of await client.responses.create({ ...JOB, stream: true }))
      if (seen.push(event) === 2) break;
    await afterLeaving?.(client);
    const rest = await client.responses.retrieve(seen[0].response.id, { stream: true, starting_after: 1 });
    for await (const event of rest) seen.push(event);
    return seen;
  };
  const finish = async (client) => {
    // A round trip, so that the proxy has seen the app leave.
    await fetch(client.baseURL.replace("/v1", "/_respool/health"));
    openai.requests[0].response.end(events.slice(2).map(frameOf).join(""));
    await vi.waitFor(() => expect(recordingsIn(dir)).toHaveLength(1), 10_000);
  };

  expect((await pass({ dir, upstream: openai.url }, app(finish))).result).toEqual(events);
  expect((await pass({ dir }, app())).result).toEqual(events);
});
