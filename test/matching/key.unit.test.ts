import { createHash } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { decodeText } from "../../src/core/http/request.ts";
import { canonicalJson, isObject } from "../../src/core/json/values.ts";
import { dialectOf } from "../../src/dialects/index.ts";
import { identifyRequest } from "../../src/matching/identity.ts";
import { hashKey } from "../../src/matching/key-hash.ts";

const seeded = { seed: 4, numRuns: 100 };
const stemOfText = async (text, path = "/v1/responses", rules = {}) =>
  (await identifyRequest({ method: "POST", path, ...decodeText(text) }, dialectOf({ path }), rules)).stem;
const stemOf = (body, path, rules) => stemOfText(JSON.stringify(body), path, rules);

const awkward = fc.constantFrom('"', "\\", "\n", "a", "é", "😀", "\ud800", "\udc00", "\ufffd", ",", "128");
const text = fc.oneof(
  fc.string(),
  fc.string({ unit: awkward }),
  fc.string({ unit: awkward, minLength: 110, maxLength: 140 }),
);
const { json } = fc.letrec((tie) => ({
  json: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(text, fc.integer(), fc.boolean(), fc.constant(null)),
    fc.array(tie("json"), { maxLength: 4 }),
    fc.dictionary(text, tie("json"), { maxKeys: 15, size: "small" }),
  ),
}));

function reversed(value) {
  if (Array.isArray(value)) return value.map(reversed);
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value)
      .reverse()
      .map(([key, entry]) => [key, reversed(entry)]),
  );
}

/** Every copy of the value in which one part is `other`, or is missing. */
function* edits(value, other) {
  yield other;
  if (typeof value !== "object" || value === null) return;
  for (const [key, entry] of Object.entries(value)) {
    const isList = Array.isArray(value);
    yield isList ? value.toSpliced(Number(key), 1) : { ...value, [key]: undefined };
    for (const edited of edits(entry, other))
      yield isList ? value.with(Number(key), edited) : { ...value, [key]: edited };
  }
}

const turns = fc.array(fc.array(fc.tuple(text, text), { minLength: 1, maxLength: 12 }), {
  minLength: 1,
  maxLength: 3,
});
const HISTORIES = {
  "/v1/responses": (history, id, order) => ({
    input: history.flatMap((calls, turn) => [
      ...calls.map(([args], n) => ({
        type: "function_call",
        id: `fc_${id(turn, n)}`,
        call_id: id(turn, n),
        name: "look",
        arguments: args,
      })),
      ...order(
        calls.map(([, output], n) => ({ type: "function_call_output", call_id: id(turn, n), output })),
      ),
    ]),
  }),
  "/v1/chat/completions": (history, id, order) => ({
    messages: history.flatMap((calls, turn) => [
      {
        role: "assistant",
        tool_calls: calls.map(([args], n) => ({
          id: id(turn, n),
          function: { name: "look", arguments: args },
        })),
      },
      ...order(calls.map(([, content], n) => ({ role: "tool", tool_call_id: id(turn, n), content }))),
    ]),
  }),
};
const plainId = (turn, n) => `call_${turn}_${n}`;
const asTheyAre = (results) => results;

test("key order and spacing never change the key", () =>
  fc.assert(
    fc.asyncProperty(json, fc.constantFrom(1, "\t"), async (extra, indent) => {
      const body = { model: "gpt-5", extra };
      expect(await stemOfText(JSON.stringify(reversed(body), null, indent))).toBe(await stemOf(body));
    }),
    seeded,
  ));

test("any change to any part of a body changes the key", () =>
  fc.assert(
    fc.asyncProperty(json, json, async (extra, other) => {
      const all = [extra, ...edits(extra, other)].slice(0, 40);
      const stems = await Promise.all(all.map((edited) => stemOf({ model: "gpt-5", extra: edited })));
      expect(new Set(stems).size).toBe(new Set(all.map(canonicalJson)).size);
    }),
    { ...seeded, numRuns: 60 },
  ));

test.for(Object.keys(HISTORIES))("%s: call ids and the order of parallel results never count", (path) =>
  fc.assert(
    fc.asyncProperty(turns, fc.infiniteStream(fc.nat()), fc.uuid(), async (history, random, salt) => {
      const otherId = (turn, n) => `${99 - n}${salt}${turn}`;
      const shuffled = (results) => results.toSorted(() => (random.next().value % 3) - 1);
      expect(await stemOf(HISTORIES[path](history, otherId, shuffled), path)).toBe(
        await stemOf(HISTORIES[path](history, plainId, asTheyAre), path),
      );
    }),
    { ...seeded, numRuns: 50 },
  ),
);

test.for(Object.keys(HISTORIES))("%s: which result answers which call does count", async (path) => {
  const of = (first, second) =>
    stemOf(
      HISTORIES[path](
        [
          [
            ["a", first],
            ["b", second],
          ],
        ],
        plainId,
        asTheyAre,
      ),
      path,
    );
  expect(await of("sun", "rain")).not.toBe(await of("rain", "sun"));
});

test.for([
  ["previous_response_id", (id) => ({ previous_response_id: id })],
  ["an item reference", (id) => ({ input: [{ type: "item_reference", id }] })],
  ["stored reasoning", (id) => ({ input: [{ type: "reasoning", id, summary: [] }] })],
  ["a file", (id) => ({ input: [{ role: "user", content: [{ type: "input_file", file_id: id }] }] })],
  ["a call that the server holds", (id) => ({ input: [{ type: "function_call_output", call_id: id }] })],
])("an id that points at server state counts: %s", async ([, body]) => {
  expect(await stemOf(body("one"))).not.toBe(await stemOf(body("two")));
});

test("labels count only where they are the point", async () => {
  const labelled = (n) => ({ metadata: { n }, user: n, prompt_cache_key: n, safety_identifier: n });
  expect(await stemOf(labelled("1"))).toBe(await stemOf({}));
  expect(await stemOf(labelled("1"), "/v1/conversations")).not.toBe(
    await stemOf(labelled("2"), "/v1/conversations"),
  );
});

test("64-bit seeds that round to one double differ, unless they are ignored", async () => {
  const of = (last, rules) => stemOfText(`{"seed": 900719925474099300${last}}`, undefined, rules);
  expect(await of(1)).not.toBe(await of(2));
  expect(await of(1, { ignore: ["seed"] })).toBe(await of(2, { ignore: ["seed"] }));
});

test("the hash is of the documented text, whatever its size", () => {
  const written = (value) =>
    value.length >= 128 && value.isWellFormed() ? `${value.length}"${value}` : JSON.stringify(value);
  fc.assert(
    fc.property(
      fc.array(text, { minLength: 2, maxLength: 4 }),
      fc.constantFrom(1, 4000),
      fc.boolean(),
      (texts, times, long) => {
        const keyed = long ? texts.map((one) => one.repeat(times)) : Array(times).fill(texts).flat();
        const hash = createHash("sha256").update(`{}\n[${keyed.map(written)}]`);
        expect(hashKey({}, keyed)).toBe(hash.digest("hex").slice(0, 20));
      },
    ),
    { ...seeded, numRuns: 16 },
  );
});
