// What decides an answer beside its key: today's circumstances, what a recording keeps of them, and whether the two fit.
import { isPasswordName, MIN_SECRET_LENGTH } from "../core/credentials.js";
import type { Evidence } from "../core/evidence.js";
import { mayHoldPlaceholder } from "./placeholders.js";
import { isHashOf, isSlowHash, quickHash, saltedHash } from "./salted-hash.js";
import { haveSameWrites, type Write, writesToStore } from "./writes.js";

export type Values = Readonly<Record<string, string>>;

/** What a call brings beside its key. The values are real, so it is never written or shown. */
export interface Circumstances {
  host?: { name: string; isChosen: boolean };
  headers?: Values;
  /** With `isInherited`, the client passed on all of its own, so a variable that is new says nothing. */
  environment?: { values: Values; isInherited: boolean };
  secrets?: Values;
  caller?: Values;
  /** The REST or MCP server whose earlier writes bear on the answer. */
  server?: { name: string; mayWrite: boolean };
}

/** A call's circumstances, and what its run knows at this moment. */
export interface Today extends Circumstances {
  writes: readonly Write[];
  goesLive: boolean;
  isIgnored(header: string): boolean;
  /** The credentials that the run's calls have brought. */
  callers: ReadonlySet<string>;
  /** The values in this machine's environment. */
  machineValues(): readonly string[];
  placeholderOf(value: string): string | undefined;
}

export interface Mismatch {
  aspect: "host" | "headers" | "environment" | "secrets" | "caller" | "writes";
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
const isStandIn = (value: string): boolean =>
  /^(undefined|null|None|)$|respool-placeholder|^\[hidden:/.test(value) || mayHoldPlaceholder(value);

const ownValue = (values: Values | undefined, name: string): string | undefined =>
  values && Object.hasOwn(values, name) ? values[name] : undefined;

/** Basic authentication joins a name and a password, and either may be a variable's. */
const isFromMachine = (value: string, machineValues: readonly string[]): boolean =>
  [value, ...value.split(":")].some((part) => part !== "" && machineValues.includes(part));

type Verdict = "same" | "unknown" | "different";
/** `hash` is absent for a value that is new, and `value` for one that is gone. */
type Judge = (name: string, hash: string | undefined, value: string | undefined) => Verdict;

function judgeCaller(stored: Evidence, today: Today): Judge {
  // A machine that has the recorded credential does not lack it, so it sends another on purpose.
  const hasRecordedOne = (hash: string, value = ""): boolean => {
    const searchesMachine = !isSlowHash(hash) && value.length >= MIN_SECRET_LENGTH;
    const held = [...today.callers, ...(searchesMachine ? today.machineValues() : [])];
    return held.some((other) => isHashOf(hash, other));
  };
  return (name, hash, value) => {
    if (value !== undefined && isStandIn(value))
      return value === ownValue(stored.issued, name) ? "same" : "unknown";
    if (hash !== undefined && hasRecordedOne(hash, value)) return "different";
    // A run that cannot go live may have been given a made-up credential, and nothing tells that from a wrong one.
    if (value === undefined || !today.goesLive) return "unknown";
    // Each machine has a key of its own. Any other credential may be another user's, and the server can tell.
    return stored.fromEnvironment?.includes(name) && !isPasswordName(name) ? "unknown" : "different";
  };
}

/** How a value is judged whose hash is not the recorded one. */
const judges = (stored: Evidence, today: Today): Record<"headers" | "environment" | "secrets", Judge> => ({
  headers: (name, _hash, value) => {
    const isLacking = value === undefined ? stored.fromEnvironment?.includes(name) : isStandIn(value);
    return isLacking || today.isIgnored(name) ? "unknown" : "different";
  },
  environment: (_name, hash, value) =>
    value === undefined || isStandIn(value) || (hash === undefined && today.environment?.isInherited)
      ? "unknown"
      : "different",
  secrets: (_name, hash, value) => (hash === undefined || value === undefined ? "unknown" : "different"),
});

const LOOPBACK = /^(localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\])$/;

/** A local server gets a new port at each start, so its port is left out. */
export const hostOf = ({ host, hostname }: URL): string => (LOOPBACK.test(hostname) ? "localhost" : host);

/** Says whether a recording's evidence fits today's, and how it differs if not. A recording without any always fits. */
export function compareEvidence(stored: Evidence | undefined, today: Today): Fit {
  const fit: Fit = { mismatches: [], doubts: 0, isSameCaller: false };
  if (!stored) return fit;
  const note = (verdict: Verdict, mismatch: Mismatch): void => {
    if (verdict === "unknown") fit.doubts++;
    if (verdict === "different") fit.mismatches.push(mismatch);
  };
  const compare = (aspect: Mismatch["aspect"], hashes: Values = {}, values: Values = {}, judge: Judge) =>
    [...new Set([...Object.keys(hashes), ...Object.keys(values)])].map((name) => {
      const [hash, value] = [ownValue(hashes, name), ownValue(values, name)];
      const isSame = hash !== undefined && value !== undefined && isHashOf(hash, value);
      const verdict = isSame ? "same" : judge(name, hash, value);
      const how = hash === undefined ? "added" : value === undefined ? "removed" : "changed";
      note(verdict, { aspect, name, how });
      return verdict;
    });

  if (stored.host !== undefined && stored.host !== today.host?.name)
    note(today.host?.isChosen ? "different" : "unknown", { aspect: "host" });
  const judge = judges(stored, today);
  compare("headers", stored.headers, today.headers, judge.headers);
  compare("environment", stored.environment, today.environment?.values, judge.environment);
  compare("secrets", stored.secrets, today.secrets, judge.secrets);
  const callers = compare("caller", stored.caller, today.caller, judgeCaller(stored, today));
  fit.isSameCaller = callers.length > 0 && callers.every((verdict) => verdict === "same");
  if (stored.writes) {
    const verdicts = { yes: "same", maybe: "unknown", no: "different" } as const;
    note(verdicts[haveSameWrites(stored, today.writes)], { aspect: "writes" });
  }
  return fit;
}

function mapValues(
  values: Values = {},
  map: (value: string, name: string) => string | undefined,
): Record<string, string> | undefined {
  const entries = Object.entries(values).flatMap(([name, value]) => {
    const mapped = map(value, name);
    return mapped === undefined ? [] : [[name, mapped]];
  });
  return entries.length > 0 ? Object.fromEntries(entries.sort()) : undefined;
}

/** What a recording keeps of today. No value but the host's name is in it. */
export function evidenceOf(today: Today): Evidence {
  const hashed = (values?: Values) =>
    mapValues(values, (value, name) =>
      isStandIn(value) ? undefined : saltedHash(value, isPasswordName(name) || value.includes(":")),
    );
  const sent = Object.entries({ ...today.headers, ...today.caller });
  const machineValues = sent.length > 0 ? today.machineValues() : [];
  const fromEnvironment = sent.filter(([, value]) => isFromMachine(value, machineValues));
  return {
    host: today.host?.name,
    headers: mapValues(today.headers, (value) => (isStandIn(value) ? undefined : quickHash(value))),
    environment: hashed(today.environment?.values),
    secrets: hashed(today.secrets),
    caller: hashed(today.caller),
    fromEnvironment: fromEnvironment.length > 0 ? fromEnvironment.map(([name]) => name).sort() : undefined,
    issued: mapValues(today.caller, (value, name) =>
      isPasswordName(name) ? undefined : today.placeholderOf(value),
    ),
    writes: today.server && writesToStore(today.writes),
  };
}
