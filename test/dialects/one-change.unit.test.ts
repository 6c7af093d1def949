// The promise itself: any one change to a request, outside the list in docs/reference/matching.md, gives another key.
import fc from "fast-check";
import { expect, test } from "vitest";
import { decodeRequest, decodeText } from "../../src/core/http/request.ts";
import { toolData } from "../../src/dialects/generic/index.ts";
import { DIALECTS, dialectOf } from "../../src/dialects/index.ts";
import { identifyRequest } from "../../src/matching/identity.ts";
import {
  bytesOf,
  headersOf,
  loadAllCassettes,
  loadCassettes,
  trafficDir,
} from "../support/real-traffic/traffic.ts";

/** What is documented not to count. */
const WAIVED = new RegExp(
  [
    "^/(metadata|client_metadata|user|safety_identifier|prompt_cache_key|prompt_cache_retention)(/|$)",
    "/(prompt_cache_breakpoint|cache_control)(/|$)|^/prompt_cache_options(/mode|/ttl|$)",
    "^/(input|messages)/\\d+/(tool_calls/\\d+/)?(id|call_id|tool_call_id)$",
    "/tools/\\d+/(authorization|headers)(/|$)",
    "/content/\\d+/(id|tool_use_id)$|/function(Call|Response)/id$|/authorization_token$",
  ].join("|"),
);

const isHolder = (value) => typeof value === "object" && value !== null;
const placesIn = (value, path = []) => [
  path,
  ...(isHolder(value)
    ? Object.entries(value).flatMap(([name, entry]) => placesIn(entry, [...path, name]))
    : []),
];
const isResult = (item) =>
  item?.tool_call_id !== undefined ||
  item?.functionResponse?.id !== undefined ||
  /_output$|^tool_result$/.test(item?.type);

/** Each changes `holder[name]`, or says that it does not apply there. */
const CHANGES = {
  edit(holder, name) {
    const value = holder[name];
    if (isHolder(value)) return false;
    holder[name] = typeof value === "string" ? `${value}x` : typeof value === "number" ? value + 1 : !value;
  },
  retype(holder, name) {
    holder[name] = [holder[name]];
  },
  remove(holder, name) {
    // Null is absent, a message needs no type, and `{reasoning: {effort: null}}` only shrinks to what it meant.
    if (holder[name] === null || (name === "type" && holder.type === "message")) return false;
    if (Array.isArray(holder)) holder.splice(Number(name), 1);
    else delete holder[name];
  },
  add(holder, name) {
    if (!isHolder(holder[name])) return false;
    if (Array.isArray(holder[name])) holder[name].push({ invented: 1 });
    else holder[name].invented = null;
  },
  reorder(holder, name, path) {
    const value = holder[name];
    if (Array.isArray(value)) {
      const [first, second] = value;
      const unnumbered = (item) =>
        JSON.stringify(item, (field, entry) => (/^(call_)?id$/.test(field) ? 0 : entry));
      if (value.length < 2 || unnumbered(first) === unnumbered(second) || name === "file_ids") return false;
      if (isResult(first) && isResult(second)) return false;
      value.splice(0, 2, second, first);
    } else if (name === "properties" && path.at(-2) !== name && Object.keys(value ?? {}).length > 1) {
      holder[name] = Object.fromEntries(Object.entries(value).reverse());
    } else return false;
  },
};

const stemOf = async (request) => (await identifyRequest(request, dialectOf(request), {})).stem;

async function everyChangeMisses(requests, numRuns) {
  let tried = 0;
  const property = fc.asyncProperty(
    fc.nat(requests.length - 1),
    fc.noBias(fc.nat()),
    fc.constantFrom(...Object.keys(CHANGES)),
    async (index, pick, change) => {
      const request = requests[index];
      const copy = { body: structuredClone(request.body) };
      const places = placesIn(copy.body);
      const path = ["body", ...places[pick % places.length]];
      const shown = ["", ...path.slice(1)].join("/");
      const holder = path.slice(0, -1).reduce((value, name) => value[name], copy);
      if (WAIVED.test(shown) || CHANGES[change](holder, path.at(-1), path) === false) return;
      tried++;
      const changed = { ...request, ...decodeText(JSON.stringify(copy.body ?? null)) };
      expect(await stemOf(changed), `${change} ${shown} of ${request.path}`).not.toBe(await stemOf(request));
    },
  );
  await fc.assert(property, { seed: 12, numRuns, endOnFailure: true });
  expect(tried).toBeGreaterThan(numRuns / 3);
}

const schema = { type: "object", properties: { why: { type: "string" }, verdict: { enum: [1, 2] } } };

test.each(DIALECTS.filter((dialect) => dialect !== toolData).map(({ name }) => name))(
  "%s: any one change is a miss",
  async (name) => {
    const sample = (await import(`./${name}/sample.ts`)).default.request("Hi", true);
    const request = {
      method: "POST",
      ...sample,
      body: { ...sample.body, tools: [{ name: "a", schema }, { name: "b" }] },
    };
    await everyChangeMisses([JSON.parse(JSON.stringify(request))], 400);

    const { featureHeaders = [] } = dialectOf(request).key;
    const others = [
      { method: "PUT" },
      { path: `${request.path}/x` },
      { query: "x=1" },
      { upstream: "elsewhere" },
      ...["range", ...featureHeaders].map((header) => ({ headers: { [header]: "x" } })),
    ];
    const stems = await Promise.all([{}, ...others].map((other) => stemOf({ ...request, ...other })));
    expect(new Set(stems).size).toBe(others.length + 1);
  },
);

test.skipIf(!trafficDir)("any one change to a real request is a miss", { timeout: 120_000 }, async () => {
  const sent = [...loadAllCassettes(), ...loadCassettes("providers")].flatMap(({ exchanges }) => exchanges);
  const requests = await Promise.all(
    sent.map(({ request }) => {
      const contentType = headersOf(request)["content-type"];
      return decodeRequest({
        method: request.method,
        target: request.path,
        contentType,
        bytes: bytesOf(request),
      });
    }),
  );
  await everyChangeMisses(
    requests.filter(({ body, encoding }) => body && !encoding),
    10_000,
  );
});
