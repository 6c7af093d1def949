// What a listing says of a recording and of a session.

import { recentMap } from "../../core/collections.js";
import type { Links } from "../../core/dialect.js";
import { digest } from "../../core/digest.js";
import { addCosts, type TotalCost } from "../../core/dollars.js";
import { routeLabel } from "../../core/http/exchange.js";
import type { Prices } from "../../core/prices.js";
import type { Recording, Summary } from "../../core/recording.js";
import { pauseIfBusy } from "../../core/system/pause.js";
import { inSessionOrder } from "../entries.js";
import { type Damage, isDamage, orDamage } from "../format.js";
import { isCapturedName, MANIFEST_FILE, withoutSlug } from "../names.js";
import { LARGE_SESSION, type SessionStore } from "../store.js";
import { REMEMBERED_FILES, type SessionMemo, sessionMemo } from "./session-memo.js";

/** The little that is kept of each recording. It is plain JSON. */
export interface Listed extends Summary, Pick<Links, "began" | "read"> {
  file: string;
  kind: Recording["kind"];
  recordedAt: string;
  durationMs: number;
  /** The route, or the tool's name. It is empty, and the summary's text is missing, in an entry from the disk catalog. */
  label: string;
  failed: boolean;
  accepted?: true;
  costUsd?: number;
  /** To show in the place of the file's own, which may hold a secret. */
  slug?: string;
}

export const nameToShow = ({ file, slug }: Pick<Listed, "file" | "slug">): string =>
  slug ? slug + withoutSlug(file) : file;

const withNameToShow = (one: Listed): Listed => (one.slug ? { ...one, file: nameToShow(one) } : one);

export function listed(file: string, recording: Recording, { began, read }: Links): Listed {
  const { kind, recordedAt, durationMs, summary } = recording;
  const { asked, answered, called, model, tokens } = summary;
  const isTool = kind === "tool";
  const label = isTool ? recording.toolName : routeLabel(recording.request);
  const failed = isTool ? Boolean(recording.error) : recording.response.status >= 400;
  return {
    file,
    kind,
    recordedAt,
    durationMs,
    asked,
    answered,
    called,
    model,
    tokens,
    label,
    failed,
    accepted: !isTool && recording.accepted ? true : undefined,
    began,
    read,
  };
}

const pricesDigest = (prices: Prices | undefined): string => digest(JSON.stringify(prices ?? {}));

/**
 * A captured call's entry as one line, to be stored in its file. It has no text, since any text may turn out to be a
 * secret. A call that shares its usage with another gets no line.
 */
export function listedLine(entry: Listed, prices: Prices | undefined): string | undefined {
  const { kind, recordedAt, durationMs, failed, tokens = "", costUsd = "", model, began, read } = entry;
  if (began || read) return undefined;
  const fields = [kind, recordedAt, durationMs, failed, tokens, costUsd, model ? digest(model) : ""];
  return [...fields, pricesDigest(prices)].join(" ");
}

/** Gives nothing when the call was priced by other prices than these. */
function fromLine(line: string | undefined, prices: string): Listed | undefined {
  const [kind, recordedAt = "", durationMs, failed, tokens, costUsd, model, pricedBy] =
    line?.split(" ") ?? [];
  if (pricedBy !== prices || (kind !== "http" && kind !== "tool") || Number.isNaN(Date.parse(recordedAt)))
    return undefined;
  return {
    file: "",
    label: "",
    kind,
    recordedAt,
    durationMs: Number(durationMs),
    failed: failed === "true",
    tokens: tokens ? Number(tokens) : undefined,
    costUsd: costUsd ? Number(costUsd) : undefined,
    model: model || undefined,
  };
}

/** What a listing needs from the layers above the store. */
export interface ListingRules {
  /** What a listing says of a recording beyond what the store can tell. */
  describe(recording: Recording): Pick<Listed, "costUsd" | "slug">;
  /** Such a file may show a secret that others hold too, so each process must read it. */
  wasRedacted(recording: Recording): boolean;
  prices?: Prices;
  /** All that a listing depends on beside the files. */
  basis(): string;
}

/** Remembers each file's entry in a listing. */
export function listingMemo(
  linksOf: (recording: Recording) => Links,
  rules?: ListingRules,
): SessionMemo<Listed> {
  const redacted = new WeakSet<Listed>();
  // The disk holds only a digest of a model's name, so one file of each model is read for the name.
  const modelNames = new Map<string, string>();

  function entryOf(file: string, recording: Recording): Listed {
    const entry = { ...listed(file, recording, linksOf(recording)), ...rules?.describe(recording) };
    if (rules?.wasRedacted(recording)) redacted.add(entry);
    if (entry.model) modelNames.set(digest(entry.model), entry.model);
    return entry;
  }

  function fromDisk(entry: Listed, file: string): Listed | undefined {
    if (!entry.model) return { ...entry, file };
    const model = modelNames.get(entry.model);
    return model ? { ...entry, file, model } : undefined;
  }

  const memo = sessionMemo(entryOf, {
    name: "listing",
    basis: rules?.basis,
    toDisk(entry) {
      if (redacted.has(entry) || entry.slug || entry.began || entry.read) return undefined;
      const { kind, recordedAt, durationMs, failed, accepted, tokens, costUsd } = entry;
      // A date may carry a remark, and still be read as one.
      if (new Date(recordedAt).toISOString() !== recordedAt) return undefined;
      const model = entry.model && digest(entry.model);
      return { file: "", label: "", kind, recordedAt, durationMs, failed, accepted, tokens, costUsd, model };
    },
    fromDisk,
  });

  // A captured file never changes, and no other has its name, so its entry needs no stamp.
  const captured = recentMap<string, Listed>(REMEMBERED_FILES);
  const prices = pricesDigest(rules?.prices);

  function fromFirstBytes(session: SessionStore, file: string): Listed | Damage | undefined {
    if (captured.has(file)) return captured.get(file);
    const stored = fromLine(session.listedOf(file), prices);
    const entry = stored && fromDisk(stored, file);
    if (entry) captured.set(file, entry);
    // Reading the whole file brings the name of a model that is new.
    return entry ?? (stored && memo.of(session, file));
  }

  async function ofAll(session: SessionStore, files: readonly string[]): Promise<(Listed | Damage)[]> {
    if (files.length < LARGE_SESSION) return memo.ofAll(session, files);
    const [entries, toRead]: [(Listed | Damage)[], string[]] = [[], []];
    for (const file of files) {
      const entry = isCapturedName(file) && fromFirstBytes(session, file);
      if (entry) entries.push(entry);
      else toRead.push(file);
      await pauseIfBusy();
    }
    return entries.concat(await memo.ofAll(session, toRead));
  }

  return { of: memo.of, ofAll };
}

/** What a listing says of one session. */
export interface SessionTotals extends TotalCost {
  name: string;
  /** API calls and tool executions, without the obsolete ones. */
  calls: number;
  tools: number;
  models: string[];
  tokens: number;
  /** Of its newest current recording. */
  recordedAt: string | null;
  /** How many of the calls have an accepted answer, if any has. */
  accepted?: number;
  obsolete: number;
  damaged: number;
}

export interface SessionListing {
  store: SessionStore;
  row: SessionTotals;
  /** The sound recordings that count, in the session's order. */
  current: Listed[];
  obsolete: Listed[];
  damaged: Damage[];
}

/** Every read of a response repeats its usage, which was paid once. */
export function withUsageOnce(files: Listed[]): Listed[] {
  const uncounted = new Set(files.map(({ began }) => began));
  return files.map((one) =>
    !one.tokens || one.read === undefined || uncounted.delete(one.read)
      ? one
      : { ...one, tokens: undefined, costUsd: undefined },
  );
}

export function listSession(store: SessionStore, files: (Listed | Damage)[]): SessionListing {
  const read = orDamage(MANIFEST_FILE, () => store.readManifest());
  const manifest = read && isDamage(read) ? undefined : read;
  const damaged = [...files, read ?? {}].filter(isDamage);
  const sound = files.filter((file): file is Listed => !isDamage(file));
  const marked = new Set(manifest?.obsolete);
  const obsolete = sound.filter(({ file }) => marked.has(file)).map(withNameToShow);
  const ordered = inSessionOrder(
    sound.filter(({ file }) => !marked.has(file)),
    manifest,
    ({ recordedAt }) => recordedAt,
  );
  const current = withUsageOnce(ordered).map(withNameToShow);
  const latest = current.reduce(
    (latest, { recordedAt }) => Math.max(latest, Date.parse(recordedAt)),
    -Infinity,
  );
  const calls = current.filter(({ kind }) => kind === "http").length;
  const paid = current.filter(({ tokens }) => tokens);
  const row = {
    name: store.name,
    calls,
    tools: current.length - calls,
    models: [...new Set(current.flatMap(({ model }) => model ?? []))].sort(),
    tokens: paid.reduce((sum, { tokens = 0 }) => sum + tokens, 0),
    ...addCosts(paid.map(({ costUsd }) => ({ costUsd, unpriced: costUsd === undefined ? 1 : 0 }))),
    recordedAt: current.length ? new Date(latest).toISOString() : null,
    accepted: current.filter(({ accepted }) => accepted).length || undefined,
    obsolete: obsolete.length,
    damaged: damaged.length,
  };
  return { store, row, current, obsolete, damaged };
}
