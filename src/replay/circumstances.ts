// Gathers what decides a call's answer beside its key.

import { certaintyOf, isCredentialName, isLikelyCredentialName } from "../core/credentials.js";
import { bodyOf, isRestCall, pathBeforeShape, type RecordedRequest } from "../core/http/exchange.js";
import { decidingHeaders } from "../core/http/request.js";
import { withoutPaths } from "../core/json/paths.js";
import { asObject, canonicalJson, type JsonObject, omit } from "../core/json/values.js";
import { dialectOf } from "../dialects/index.js";
import { roleOf, routingPart } from "../dialects/routing-headers.js";
import { mayBeOwnApi } from "../dialects/shapes.js";
import { callerIn } from "../dialects/web/caller.js";
import { web } from "../dialects/web/index.js";
import { mayWrite } from "../dialects/web/writes.js";
import { hideSteps } from "../matching/addresses.js";
import { type Circumstances, isStandIn, type Values } from "../matching/evidence.js";
import type { Identity } from "../matching/identity.js";
import { REDACTED } from "../matching/placeholders.js";
import { ignores } from "../matching/rules.js";
import { bindSecrets } from "../matching/variables.js";
import { withoutVarying } from "../matching/varying.js";
import type { Incoming } from "../runs/call.js";
import type { Run } from "../runs/run.js";
import type { ToolBegin } from "./tools/tool-messages.js";

const BETWEEN_WORDS = /[^\w-]+/;

/** The doubtful secrets in a call, each under its place. One that is also sent under a credential's name leaves no doubt. */
function doubtfulIn(
  run: Run,
  { variables }: Identity,
  address: string[] = [],
  caller: Values = {},
): Pick<Circumstances, "secrets" | "places"> {
  const { secrets, placeholders } = run.scrubber;
  const numbered = (kind: string, values: readonly string[]): [string, string][] =>
    values.map((value, index) => [`${kind}:${index + 1}`, value]);
  const isUnsure = ([name]: [string, string]): boolean =>
    certaintyOf(name) === "doubtful" && !isLikelyCredentialName(name);
  const sent = Object.entries(caller);
  const places = [
    ...numbered("body", variables?.[REDACTED]?.map((held) => placeholders.secretOf(held)) ?? []),
    // The secrets in an address are not numbered, so its words are looked at, and the values that have several.
    ...numbered(
      "address",
      address.flatMap((part) => part.split(BETWEEN_WORDS)),
    ),
    ...numbered("value", address).filter(([, value]) => BETWEEN_WORDS.test(value)),
    ...sent.filter(isUnsure),
  ];
  const credentials = sent.filter((field) => !isUnsure(field)).map(([, value]) => value);
  const doubtful = places.filter(([, value]) => secrets.isDoubtful(value) && !credentials.includes(value));
  return { secrets: Object.fromEntries(doubtful), places: Object.fromEntries(places) };
}

/** The address as a recording keeps it, so that none of its steps gives away a key or an account. */
function asRecorded({ scrubber: { secrets } }: Run, address: string): string {
  const isKey = (step: string): boolean =>
    isStandIn(step) || (secrets.text(step) !== step && !secrets.isDoubtful(step));
  return secrets.text(hideSteps(address, isKey));
}

const mayCount = (header: string): boolean => roleOf(header) !== "none";

/** The part of a model call's circumstances that its body has no say in. */
export function setUpOf(run: Run, { headers, host }: Incoming, inKey: readonly string[] = []): Circumstances {
  const routing: [string, string][] = [];
  const unsure: [string, string][] = [];
  for (const name of Object.keys(headers).filter(mayCount)) {
    if (inKey.includes(name) || ignores(run.rules, `headers.${name}`)) continue;
    const role = roleOf(name);
    const given = `${headers[name] ?? ""}`;
    const value = role === "routes" ? routingPart(name, given) : given;
    if (value !== undefined) (role === "routes" ? routing : unsure).push([name, value]);
  }
  const isDoubtful = ([, value]: [string, string]): boolean => run.scrubber.secrets.isDoubtful(value);
  return {
    host: host?.(),
    headers: Object.fromEntries(routing),
    secrets: Object.fromEntries(unsure.filter(isDoubtful)),
    caller: Object.fromEntries(unsure.filter((header) => !isDoubtful(header))),
  };
}

/** The fields of a body that its dialect takes for labels, such as `user`, and so keeps out of the key. */
function labelsIn(request: RecordedRequest): JsonObject {
  const [body, keyed] = [bodyOf(request), asObject(dialectOf(request).key.parts(request)) ?? {}];
  return omit(body, [...Object.keys(keyed), ...Object.keys(body).filter(isCredentialName)]);
}

/** What a REST call would have in its key, and a model call has not. The user's rules hold here as they do there. */
function unkeyedIn(run: Run, incoming: Incoming, request: RecordedRequest): Circumstances {
  const { rules } = run;
  const labels = withoutPaths(labelsIn(request), rules.ignore ?? []);
  const counted = asObject(bindSecrets(withoutVarying(labels, web, rules)).value) ?? {};
  const fields = Object.fromEntries(Object.keys(counted).map((name) => [name, canonicalJson(counted[name])]));
  if (!incoming.host) return { fields, isImported: true };
  const inKey = dialectOf(request).key.featureHeaders ?? [];
  // `headers` is as for any model call, so that the recording still fits once the host is named as a provider's.
  const { headers = {} } = setUpOf(run, incoming, inKey);
  const others = omit(decidingHeaders(incoming.headers, web) ?? {}, [...inKey, ...Object.keys(headers)]);
  for (const [name, value] of Object.entries(others)) fields[`headers.${name}`] = `${value}`;
  return { fields, headers };
}

/** `real` is the request as the app sent it, and `request` as it is written. */
export function circumstancesOf(
  run: Run,
  incoming: Incoming,
  real: RecordedRequest,
  request: RecordedRequest,
  identity: Identity,
): Circumstances {
  const { upstream = "", query, headers = {}, body } = real;
  const inQuery = query ? [...new URLSearchParams(query)] : [];
  const counted = inQuery.flatMap(([name, value]) => (isLikelyCredentialName(name) ? [] : value));
  const address = [pathBeforeShape(real), ...counted, ...Object.values(headers)];
  const unkeyed = mayBeOwnApi(real) ? unkeyedIn(run, incoming, request) : undefined;
  if (unkeyed) address.push(canonicalJson(labelsIn(real)));
  if (unkeyed || isRestCall(real)) {
    const parameters = new URLSearchParams(/\?.*/s.exec(incoming.target)?.[0]);
    const caller = callerIn([...Object.entries(incoming.headers), ...parameters], body);
    const server = { name: incoming.server ?? upstream, mayWrite: mayWrite(real) };
    // A cassette's credentials have been through another recorder's filters, so they tell nothing of the caller.
    if (!incoming.host) return { ...doubtfulIn(run, identity, address), server, ...unkeyed };
    return { ...doubtfulIn(run, identity, address, caller), caller, server, ...unkeyed };
  }
  const { secrets, places } = doubtfulIn(run, identity, address);
  // A cassette has been through another recorder's filters, so its host and headers are no evidence.
  if (!incoming.host) return { secrets, places };
  const setUp = setUpOf(run, incoming, dialectOf(real).key.featureHeaders);
  const host = setUp.host && { ...setUp.host, name: asRecorded(run, setUp.host.name) };
  return { places, ...setUp, host, secrets: { ...setUp.secrets, ...secrets } };
}

export function circumstancesOfTool(
  run: Run,
  { remote, server }: ToolBegin,
  identity: Identity,
): Circumstances {
  if (!remote || !server) return doubtfulIn(run, identity);
  const { host, environment, caller, effect, laterRound } = server;
  // What the client merely passed on from the shell describes the machine.
  const given = Object.entries(environment?.values ?? {}).filter(
    ([name, value]) => !environment?.isFromProxysShell || process.env[name] !== value,
  );
  return {
    ...doubtfulIn(run, identity, [], caller),
    arguments:
      server.arguments && Object.fromEntries(server.arguments.map((word, index) => [index + 1, word])),
    host: host === undefined ? undefined : { name: asRecorded(run, host), isChosen: true },
    environment: environment && { values: Object.fromEntries(given), isInherited: environment.isInherited },
    caller,
    server: effect && { name: `mcp ${remote.server}`, mayWrite: effect === "writes", laterRound },
  };
}
