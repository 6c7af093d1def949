// What decides an answer beside its key: today's circumstances, what a recording keeps of them, and whether the two fit.

import { certaintyOf, isBasicUser, isPasswordName, MIN_SECRET_LENGTH } from "../core/credentials.js";
import type { Evidence } from "../core/evidence.js";
import { ownField } from "../core/json/values.js";
import { isSameAddress } from "./addresses.js";
import { mayHoldPlaceholder } from "./placeholders.js";
import { isHashOf, isSlowHash, quickHash, saltedHash } from "./salted-hash.js";
import type { Verdict, Writes } from "./writes.js";

export type Values = Readonly<Record<string, string>>;

/** What a call brings beside its key. The values are real, so it is never written or shown. */
export interface Circumstances {
  /** With `mayBeMadeUp`, an SDK does not start without an address, so a replay may have been given any. */
  host?: { name: string; isChosen: boolean; mayBeMadeUp?: boolean };
  headers?: Values;
  /** A call has these only if its host may be an app's own API. */
  fields?: Values;
  isImported?: true;
  /** With `isInherited`, the client passed on all of its own, so a variable that is new says nothing. */
  environment?: { values: Values; isInherited: boolean };
  arguments?: Values;
  secrets?: Values;
  /** What stands in each place where `secrets` could have a value, whether or not this run takes it for a secret. */
  places?: Values;
  caller?: Values;
  /** The REST or MCP server whose earlier writes bear on the answer. */
  server?: { name: string; mayWrite: boolean; laterRound?: { isBeside: boolean } };
}

/** A call's circumstances, and what its run knows at this moment. */
export interface Today extends Circumstances {
  writes: Writes;
  goesLive: boolean;
  isIgnored(path: string): boolean;
  /** The credentials that the run's calls have brought. */
  callers: ReadonlySet<string>;
  /** The values in this machine's environment. */
  machineValues(): readonly string[];
  /** The variables of that environment whose names are known. One may have a value in each `.env` file. */
  machineVariables(): readonly (readonly [name: string, value: string])[];
  placeholderOf(value: string): string | undefined;
}

export interface Mismatch {
  aspect: "host" | "headers" | "fields" | "environment" | "arguments" | "secrets" | "caller" | "writes";
  /** The header, variable or field. */
  name?: string;
  how?: "changed" | "added" | "removed";
}

export interface Fit {
  /** The recording may answer only when there are none. */
  mismatches: Mismatch[];
  /** How much of the evidence today's machine can neither confirm nor refute. */
  doubts: number;
  /** Today's caller is known to be the recorded one. */
  isSameCaller: boolean;
}

/** The host and the headers say how a call was set up. The other aspects say what it was about. */
export const isSetUp = ({ aspect }: Mismatch): boolean => aspect === "host" || aspect === "headers";

/** What an app sends when it has no value: one of respool's placeholders, or the trace of an unset variable. */
export const isStandIn = (value: string): boolean =>
  /^(undefined|null|None|)$|respool-placeholder|^\[hidden:/.test(value) || mayHoldPlaceholder(value);

/** Basic authentication joins a name and a password, and either may be a variable's. */
const partsOf = (value: string): string[] => [value, ...value.split(":")].filter(Boolean);

const isFromMachine = (value: string, machineValues: readonly string[]): boolean =>
  partsOf(value).some((part) => machineValues.includes(part));

/** Only variables that are named like credentials count, since a made-up `test` is also the value of `NODE_ENV`. */
function variablesHolding(credential: string, today: Today): string[] {
  const parts = partsOf(credential);
  const holding = today
    .machineVariables()
    .filter(([name, value]) => parts.includes(value) && certaintyOf(name));
  return [...new Set(holding.map(([name]) => name))].sort();
}

/** `hash` is absent for a value that is new, and `value` for one that is gone. */
type Judge = (name: string, hash: string | undefined, value: string | undefined) => Verdict;

function judgeCaller(stored: Evidence, today: Today): Judge {
  // A machine that has the recorded credential does not lack it, so it sends another on purpose.
  const hasRecordedOne = (hash: string, variables: string[], value = ""): boolean => {
    const mayBeReal = value.length >= MIN_SECRET_LENGTH;
    // A slow hash is tried only on the variables that held the credential.
    const inVariables = () =>
      today.machineVariables().flatMap(([name, held]) => (variables.includes(name) ? held : []));
    const onMachine = isSlowHash(hash) ? inVariables : today.machineValues;
    return [...today.callers, ...(mayBeReal ? onMachine() : [])].some((other) => isHashOf(hash, other));
  };
  const isFromOtherVariable = (variables: string[], value: string): boolean => {
    const holding = variables.length > 0 ? variablesHolding(value, today) : [];
    return holding.length > 0 && !holding.some((name) => variables.includes(name));
  };
  return (name, hash, value) => {
    if (value !== undefined && isStandIn(value))
      return value === ownField(stored.issued, name) ? "same" : "unknown";
    if (isBasicUser(name)) {
      const mayBeMadeUp = !today.goesLive && stored.fromEnvironment?.includes(name);
      return hash === undefined || value === undefined || mayBeMadeUp ? "unknown" : "different";
    }
    const variables = ownField(stored.variables, name) ?? [];
    if (value !== undefined && isFromOtherVariable(variables, value)) return "different";
    if (hash !== undefined && hasRecordedOne(hash, variables, value)) return "different";
    // A run that cannot go live may have been given a made-up credential, and nothing tells that from a wrong one.
    if (value === undefined || !today.goesLive) return "unknown";
    // Each machine has a key of its own. Any other credential may be another user's, and the server can tell.
    return stored.fromEnvironment?.includes(name) && !isPasswordName(name) ? "unknown" : "different";
  };
}

/** How a value is judged whose hash is not the recorded one. */
const judges = (
  stored: Evidence,
  today: Today,
): Record<"headers" | "fields" | "environment" | "arguments" | "secrets", Judge> => ({
  headers: (name, _hash, value) => {
    const isLacking = value === undefined ? stored.fromEnvironment?.includes(name) : isStandIn(value);
    return isLacking || today.isIgnored(`headers.${name}`) ? "unknown" : "different";
  },
  fields: (name) => {
    const isUntold = name.startsWith("headers.") && (stored.isImported || today.isImported);
    return isUntold || today.isIgnored(name) ? "unknown" : "different";
  },
  environment: (_name, hash, value) =>
    value === undefined || isStandIn(value) || (hash === undefined && today.environment?.isInherited)
      ? "unknown"
      : "different",
  arguments: (_name, _hash, value) => (value !== undefined && isStandIn(value) ? "unknown" : "different"),
  secrets: (name, hash, value) => {
    if (hash === undefined) return "unknown";
    if (value !== undefined) return "different";
    // A value that no variable held is the app's own, also when the call that showed its name is not in this run.
    const inPlace = stored.fromEnvironment?.includes(name) ? undefined : ownField(today.places, name);
    if (inPlace === undefined || isStandIn(inPlace)) return "unknown";
    return isHashOf(hash, inPlace) ? "same" : "different";
  },
});

const namesIn = (first: Values, second: Values): string[] =>
  Object.keys(first).concat(Object.keys(second).filter((name) => !Object.hasOwn(first, name)));

/** Says whether a recording's evidence fits today's, and how it differs if not. A recording without any always fits. */
export function compareEvidence(stored: Evidence | undefined, today: Today): Fit {
  const fit: Fit = { mismatches: [], doubts: 0, isSameCaller: false };
  if (!stored) return fit;
  const note = (verdict: Verdict, mismatch: Mismatch): void => {
    if (verdict === "unknown") fit.doubts++;
    if (verdict === "different") fit.mismatches.push(mismatch);
  };
  const compare = (aspect: Mismatch["aspect"], hashes: Values = {}, values: Values = {}, judge: Judge) =>
    namesIn(hashes, values).map((name) => {
      const [hash, value] = [ownField(hashes, name), ownField(values, name)];
      const isSame = hash !== undefined && value !== undefined && isHashOf(hash, value);
      const verdict = isSame ? "same" : judge(name, hash, value);
      const how = hash === undefined ? "added" : value === undefined ? "removed" : "changed";
      note(verdict, { aspect, name, how });
      return verdict;
    });

  if (stored.host !== undefined && !isSameAddress(stored.host, today.host?.name))
    note(today.host?.isChosen ? "different" : "unknown", { aspect: "host" });
  const judge = judges(stored, today);
  if (!stored.isImported) compare("headers", stored.headers, today.headers, judge.headers);
  if (stored.fields && today.fields) compare("fields", stored.fields, today.fields, judge.fields);
  compare("environment", stored.environment, today.environment?.values, judge.environment);
  if (today.arguments) compare("arguments", stored.arguments, today.arguments, judge.arguments);
  compare("secrets", stored.secrets, today.secrets, judge.secrets);
  const callers = compare(
    "caller",
    stored.caller,
    stored.isImported ? {} : today.caller,
    judgeCaller(stored, today),
  );
  fit.isSameCaller = callers.length > 0 && callers.every((verdict) => verdict === "same");
  if (stored.writes) note(today.writes.compareWith(stored), { aspect: "writes" });
  return fit;
}

function keptOf<T>(
  values: Values = {},
  map: (value: string, name: string) => T | undefined,
): Record<string, T> | undefined {
  const entries = Object.entries(values).flatMap(([name, value]) => {
    const mapped = map(value, name);
    return mapped === undefined ? [] : [[name, mapped]];
  });
  return entries.length > 0 ? Object.fromEntries(entries.sort()) : undefined;
}

/** What a recording keeps of today. It holds the names of the host and of variables, and no value. */
export function evidenceOf(today: Today): Evidence {
  const hashed = (values?: Values) =>
    keptOf(values, (value, name) =>
      isStandIn(value) ? undefined : saltedHash(value, isPasswordName(name) || value.includes(":")),
    );
  const sent = Object.entries({ ...today.headers, ...today.secrets, ...today.caller });
  const machineValues = sent.length > 0 ? today.machineValues() : [];
  const fromEnvironment = sent.filter(([, value]) => isFromMachine(value, machineValues));
  return {
    host: today.host?.name,
    headers: keptOf(today.headers, (value) => (isStandIn(value) ? undefined : quickHash(value))),
    fields: today.fields && (keptOf(today.fields, (value) => quickHash(value)) ?? {}),
    isImported: today.isImported,
    environment: hashed(today.environment?.values),
    arguments: hashed(today.arguments),
    secrets: hashed(today.secrets),
    caller: hashed(today.caller),
    fromEnvironment: fromEnvironment.length > 0 ? fromEnvironment.map(([name]) => name).sort() : undefined,
    variables: keptOf(today.caller, (value, name) => {
      const holding = isBasicUser(name) ? [] : variablesHolding(value, today);
      return holding.length > 0 ? holding : undefined;
    }),
    issued: keptOf(today.caller, (value, name) =>
      isPasswordName(name) ? undefined : today.placeholderOf(value),
    ),
    // A later round is found only through its call's first, which has had its writes checked.
    writes: today.server && !today.server.laterRound ? today.writes.toStore() : undefined,
  };
}
