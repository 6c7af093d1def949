import { describe, expect, test } from "vitest";
import { bytesOf, headersOf, loadCassettes, trafficDir } from "../../support/real-traffic/traffic.ts";
import { proxy, temporaryDir, upstream } from "../../support/setting.ts";

const isRead = ({ request }) =>
  request.method === "GET" && /^\/v1\/(responses\/|conversations\/.*\/items)/.test(request.path);
const isWrite = ({ request }) =>
  request.method !== "GET" && /^\/v1\/(responses|conversations)/.test(request.path);
const withReads = loadCassettes().filter(
  ({ exchanges }) => exchanges.some(isRead) && exchanges.some(isWrite),
);
const tagged = (...names) => withReads.filter(({ tags }) => names.some((name) => tags.includes(name)));

const send = (url, { method, path, body }) =>
  fetch(url + path.slice("/v1".length), { method, body, headers: { "content-type": "application/json" } });

/** Records the writes alone, replays the cassette in strict, and gives each read's two answers. */
async function readsOf({ exchanges }) {
  const dir = temporaryDir();
  const writes = exchanges.filter(isWrite);
  const openai = await upstream(({ number, response }) => {
    const real = writes[number - 1].response;
    response.writeHead(real.status, { "content-type": headersOf(real)["content-type"] }).end(bytesOf(real));
  });
  const recorder = await proxy({ dir, upstream: openai.url });
  for (const { request } of writes) await (await send(recorder.url, request)).text();
  await recorder.close();

  const { url } = await proxy({ dir });
  const ours = new Map();
  const inOurIds = (text) => text.replace(/\b(msg|fc|fco)_\w+/g, (id) => ours.get(id) ?? id);
  const generated = writes.map(({ response }) => response.body).join();
  const reads = [];
  for (const exchange of exchanges.filter((each) => isRead(each) || isWrite(each))) {
    const { request, response } = exchange;
    const reply = await send(url, { ...request, path: inOurIds(request.path) });
    const text = await reply.text();
    if (!isRead(exchange)) continue;
    if (response.body.includes('"first_id"') && reply.ok) {
      for (const [index, { id }] of JSON.parse(response.body).data.entries())
        if (!ours.has(id) && !generated.includes(id)) ours.set(id, JSON.parse(text).data[index]?.id);
    }
    reads.push({
      outcome: reply.headers.get("x-respool"),
      derived: { status: reply.status, body: text },
      real: { status: response.status, body: inOurIds(response.body) },
    });
  }
  return reads;
}

function parsed({ status, body }) {
  if (body.startsWith("event:"))
    return {
      status,
      events: body.match(/^data: .*/gm).map((line) => JSON.parse(line.slice("data:".length))),
    };
  return { status, ...JSON.parse(body) };
}

/** Its answer came with a poll, so the POST alone cannot show it. */
const isQueued = ({ exchanges: [{ response }] }) => /^\{.*"status":\s*"queued"/s.test(response.body);

describe.skipIf(!trafficDir)("with only the writes recorded", () => {
  const cassettes = tagged("input-items", "retrieve", "conversation");

  test("there are cassettes of each kind", () => {
    for (const tag of ["input-items", "retrieve", "conversation"]) expect(tagged(tag)).not.toEqual([]);
  });

  test.for(cassettes.filter((each) => !isQueued(each)))(
    "derived reads are OpenAI's: $name",
    async (cassette) => {
      for (const { outcome, derived, real } of await readsOf(cassette)) {
        const expected = parsed(real);
        // OpenAI leaves this one field out of a stream's events.
        if (cassette.tags.includes("stream")) delete expected.billing;
        expect(outcome).toBe("derived");
        expect(parsed(derived)).toEqual(expected);
      }
    },
  );

  test.for(cassettes.filter(isQueued))(
    "no result is made up for a queued response: $name",
    async (cassette) => {
      const reads = await readsOf(cassette);

      expect(reads[0].outcome).toBe("derived");
      for (const { outcome, derived } of reads)
        expect(outcome === "miss" ? "miss" : JSON.parse(derived.body).status).toMatch(/^(miss|queued)$/);
    },
  );
});
