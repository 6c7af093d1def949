import { createRequire } from "node:module";
import { asObject, isSameJson } from "../core/json/values.js";
import type { Prices } from "../core/prices.js";
import type { Recording } from "../core/recording.js";
import { dialectOf, linksOf, recordedSpending } from "../dialects/index.js";
import { REDACTED } from "../matching/placeholders.js";
import type { Secrets } from "../redaction/secrets.js";
import { Catalog } from "../store/catalog/catalog.js";
import { installationOf } from "../store/catalog/catalog-file.js";
import type { StoredEntry } from "../store/entries.js";
import { ifSound } from "../store/format.js";
import { withoutSlug } from "../store/names.js";
import { type SessionStore, Store } from "../store/store.js";
import { overriding, safeSessionName, safeSlug, withSafeNames } from "./safe-names.js";
import { summarizeHttp, summarizeTool } from "./summary.js";

/** The stored summary is out of date once somebody has edited the file. */
const withFreshSummary = (recording: Recording): Recording => ({
  ...recording,
  summary:
    recording.kind === "http"
      ? summarizeHttp(recording.request, recording.response)
      : summarizeTool(recording.toolName, recording.input, recording),
});

function redactedSession(
  session: SessionStore,
  secrets: Secrets,
  redact: (recording: Recording) => Recording,
): SessionStore {
  // The catalog lists a file under its `safeSlug`, so that is the name which callers ask for.
  const underAnySlug = (file: string): Recording | undefined => {
    const ending = withoutSlug(file);
    const stored = session.files().find((other) => other.endsWith(ending));
    return stored === undefined ? undefined : session.read(stored);
  };
  const read = (file: string): Recording | undefined => {
    const recording = session.read(file) ?? underAnySlug(file);
    return recording && redact(recording);
  };
  return overriding(session, {
    name: safeSessionName(session.name, secrets),
    // What was read before a secret became known must be read again.
    stamp: (file) => session.stamp(file)?.concat(`:${secrets.generation}`),
    read,
    readIfSound: (file) => ifSound(() => read(file)),
  });
}

function redactedStore(dir: string, secrets: Secrets, redact: (recording: Recording) => Recording): Store {
  const store = withSafeNames(new Store(dir), secrets);
  const redacted = (session: SessionStore): SessionStore => redactedSession(session, secrets, redact);
  const sessions: Store["sessions"] = (options) => store.sessions(options).map(redacted);
  const session = (name: string): SessionStore => {
    const found = store.session(name);
    const byShownName =
      name.includes(REDACTED) && !found.stamp() && sessions().find((one) => one.name === name);
    return byShownName || redacted(found);
  };
  return overriding(store, { session, sessions });
}

/** Opens a folder for showing or exporting. What is read lacks the secrets known today, even if the files hold them. */
export function openRedacted(dir: string, secrets: Secrets, prices?: Prices): Catalog {
  const changed = new WeakSet<Recording>();
  const store = redactedStore(dir, secrets, (stored) => {
    const redacted = secrets.recording(stored, dialectOf);
    const recording = withFreshSummary(redacted);
    if (!isSameJson(asObject(stored), asObject(redacted))) changed.add(recording);
    return recording;
  });
  return new Catalog(store, linksOf, {
    describe: (recording) => ({
      costUsd: recordedSpending(recording, prices).costUsd,
      slug: safeSlug(recording),
    }),
    wasRedacted: (recording) => changed.has(recording),
    prices,
    basis() {
      const priceList = installationOf(createRequire(import.meta.url).resolve("@pydantic/genai-prices"));
      return JSON.stringify([secrets.known, prices, priceList]);
    },
  });
}

/** Stored entries without the secrets that were not known when they were written. */
export const redactedEntries = (entries: StoredEntry[], secrets: Secrets): StoredEntry[] =>
  entries.map(({ file, recording }) => ({ file, recording: secrets.recording(recording, dialectOf) }));
