// What a listing says of a recording and of a session.

import type { Links } from "../core/dialect.js";
import { addCosts, type TotalCost } from "../core/dollars.js";
import { routeLabel } from "../core/http/exchange.js";
import type { Recording, Summary } from "../core/recording.js";
import { inSessionOrder } from "./entries.js";
import { type Damage, isDamage, orDamage } from "./format.js";
import { MANIFEST_FILE, withoutSlug } from "./names.js";
import type { SessionStore } from "./store.js";

/** The little that is kept of each recording. It is plain JSON. */
export interface Listed extends Summary, Pick<Links, "began" | "read"> {
  file: string;
  kind: Recording["kind"];
  recordedAt: string;
  durationMs: number;
  /** The route, or the tool's name. */
  label: string;
  failed: boolean;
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
    began,
    read,
  };
}

export interface SessionTotals extends TotalCost {
  name: string;
  calls: number;
  tools: number;
  models: string[];
  tokens: number;
  /** Of its newest current recording. */
  recordedAt: string | null;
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
function withUsageOnce(files: Listed[]): Listed[] {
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
    obsolete: obsolete.length,
    damaged: damaged.length,
  };
  return { store, row, current, obsolete, damaged };
}
