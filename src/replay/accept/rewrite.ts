// Writes a recording anew for today's request. Nothing in it comes from the clock or from chance.
import type { Evidence } from "../../core/evidence.js";
import { canonicalJson, type Json, type JsonObject, omit } from "../../core/json/values.js";
import { type Accepted, FORMAT_VERSION, type HttpRecording } from "../../core/recording.js";
import { keyedAs } from "../../dialects/index.js";
import { compareEvidence, evidenceOf, isSetUp, type Today } from "../../matching/evidence.js";
import type { Identity } from "../../matching/identity.js";
import { REDACTED } from "../../matching/placeholders.js";
import { quickHash } from "../../matching/salted-hash.js";
import type { Run } from "../../runs/run.js";
import { summarizeHttp } from "../../transcript/summary.js";
import { type Keyed, SLOT, setUpIn } from "./dialogue.js";
import type { Pairing } from "./pairing.js";
import { identityOf } from "./sources.js";
import { recordedValues, withValues } from "./values.js";

const keyOf = ({ stem }: Identity): string => stem.slice(stem.lastIndexOf(".") + 1);

/** The names of the fields that differ. A variable counts by its name alone, since an edit may have renumbered it. */
function changedFields(before: Json | undefined, after: Json | undefined): string[] {
  const [was = {}, is = {}] = [before, after] as (JsonObject | undefined)[];
  const textOf = (value: Json | undefined): string => canonicalJson(value ?? null).replace(SLOT, "{{$1}}");
  return Object.keys({ ...was, ...is }).filter((name) => textOf(was[name]) !== textOf(is[name]));
}

function changesInKey(old: Keyed, today: Keyed): string[] {
  if (keyOf(old.identity) === keyOf(today.identity)) return [];
  const [was, is] = [setUpIn(old), setUpIn(today)];
  const [wasIn, isIn] = [old.identity.scope, today.identity.scope];
  const changes = [
    ...changedFields(omit(was, ["tools"]), omit(is, ["tools"])),
    ...changedFields(was.tools, is.tools).map((name) => `tools.${name}`),
    ...changedFields(wasIn.headers, isIn.headers).map((name) => `headers.${name}`),
    ...(wasIn.upstream === isIn.upstream && wasIn.query === isIn.query ? [] : ["host"]),
  ];
  return changes.length > 0 ? changes : ["spelling"];
}

/** Where the call goes. This is the part of the evidence that is set-up. */
type Routing = NonNullable<Accepted["evidence"]>;

const routingChanges = (routing: Routing | undefined, today: Today): string[] =>
  compareEvidence(routing, today)
    .mismatches.filter(isSetUp)
    .map(({ aspect, name }) => (name ? `${aspect}.${name}` : aspect));

/** The recorded routing, with today's where the two differ. What this machine cannot tell stays as it was. */
function todaysRouting(recorded: Evidence, today: Today, salt: string): Routing {
  const changes = new Set(routingChanges(recorded, today));
  const isChanged = ([name]: [string, string]): boolean => changes.has(`headers.${name}`);
  const headers = [
    ...Object.entries(recorded.headers ?? {}).filter((header) => !isChanged(header)),
    ...Object.entries(today.headers ?? {})
      .filter(isChanged)
      .map(([name, value]) => [name, quickHash(value, salt)]),
  ];
  return {
    host: changes.has("host")
      ? evidenceOf({ ...today, headers: {}, secrets: {}, caller: {} }).host
      : recorded.host,
    headers: headers.length > 0 ? Object.fromEntries(headers.sort()) : undefined,
  };
}

/** Evidence names a secret by its place among the request's, which an edit may have shifted. */
function movedSecrets({ secrets }: Evidence, places: (number | undefined)[]): Evidence["secrets"] {
  const moved = Object.entries(secrets ?? {}).flatMap(([name, hash]) => {
    const [, number] = /^body:(\d+)$/.exec(name) ?? [];
    if (number === undefined) return [[name, hash]];
    const place = places.indexOf(Number(number) - 1);
    return place === -1 ? [] : [[`body:${place + 1}`, hash]];
  });
  return moved.length > 0 ? Object.fromEntries(moved) : undefined;
}

/** Gives nothing when today's set-up is the one that the provider answered. */
function markOf(recording: HttpRecording, old: Keyed, keyed: Keyed, today: Today): Accepted | undefined {
  const { accepted, evidence } = recording;
  const from = accepted?.from ?? keyOf(old.identity);
  const answeredAt = accepted?.evidence ?? (evidence && { host: evidence.host, headers: evidence.headers });
  const isElsewhere = routingChanges(answeredAt, today).length > 0;
  if (from === keyOf(keyed.identity) && !isElsewhere) return undefined;
  const changed = [
    ...(accepted?.changed ?? []),
    ...changesInKey(old, keyed),
    ...routingChanges(evidence, today),
  ];
  return { from, changed: [...new Set(changed)].sort(), evidence: isElsewhere ? answeredAt : undefined };
}

export async function rewritten(
  run: Run,
  recording: HttpRecording,
  old: Keyed,
  keyed: Keyed,
  pairing: Pairing,
  today: Today,
): Promise<HttpRecording> {
  const { request, identity } = keyed;
  const { response, evidence } = recording;
  const variables = recordedValues(old.identity.variables, identity.variables, pairing);
  const accepted = markOf(recording, old, keyed, today);
  const { session, presets, secretForms } = run.complete({
    kind: "http",
    summary: {},
    variables: identity.variables,
    request,
    response,
  });
  const keepsSecrets =
    canonicalJson(variables?.[REDACTED]) === canonicalJson(recording.variables?.[REDACTED]);

  const withRequest = (written: HttpRecording["request"]): HttpRecording =>
    // The mark comes first in the file, and every other field keeps its place.
    Object.assign({ accepted }, recording, {
      respool: FORMAT_VERSION,
      summary: summarizeHttp(written, response),
      keyedAs: keyedAs(written),
      accepted,
      session,
      presets,
      variables,
      secretForms: keepsSecrets ? recording.secretForms : secretForms,
      evidence: evidence && {
        ...evidence,
        ...todaysRouting(evidence, today, `of-${accepted?.from ?? keyOf(identity)}`),
        secrets: movedSecrets(evidence, pairing.get(REDACTED) ?? []),
      },
      request: written,
    } as const);

  const asRecorded = withRequest(withValues(request, identity.variables, variables));
  if (canonicalJson(variables) === canonicalJson(identity.variables)) return asRecorded;
  // A recorded value may mean something else in the new text, and `rekey` must find the same key in the file.
  const again = await identityOf(run, asRecorded).catch(() => undefined);
  return again?.stem === identity.stem ? asRecorded : withRequest(request);
}
