import { RespoolError } from "../core/errors.js";
import { asString } from "../core/json.js";
import { foldReply } from "../dialects/fold.js";
import { bodyOf, responseRoute } from "../dialects/responses/routes.js";
import type { Recording } from "../store/format.js";
import type { Manifest } from "../store/manifest.js";
import type { SessionStore } from "../store/store.js";
import type { Damage, RecordingRow, SessionRow } from "./wire.js";

/** The little that a listing keeps of a recording. */
export interface Digest extends RecordingRow {
  session: string;
  /** The background response that this call left unfinished. */
  began?: string;
  /** The response that this call only read. */
  read?: string;
}

export const isDamage = (value: object): value is Damage => "problem" in value;

/** Turns a file that cannot be read into a value, so that it hides nothing else. */
export function orDamage<T>(file: string, read: () => T): T | Damage {
  try {
    return read();
  } catch (error) {
    if (error instanceof RespoolError) return { file, problem: error.message };
    throw error;
  }
}

export function digestOf(file: string, recording: Recording): Digest {
  const { kind, session, recordedAt, durationMs, summary } = recording;
  const { asked, answered, called, model, tokens } = summary;
  const isTool = kind === "tool";
  const isUnfinished = !isTool && bodyOf(recording.request).background === true && tokens === undefined;
  return {
    file,
    kind,
    session,
    recordedAt,
    durationMs,
    asked,
    answered,
    called,
    model,
    tokens,
    what: isTool ? recording.toolName : `${recording.request.method} ${recording.request.path}`,
    failed: isTool ? Boolean(recording.error) : recording.response.status >= 400,
    began: isUnfinished ? asString(foldReply(recording.response)?.id) : undefined,
    read: isTool ? undefined : responseRoute(recording.request.path)?.id,
  };
}

/** Every read of a response repeats its usage, which was paid once. */
function tokensOf(digests: Digest[]): number {
  const uncounted = new Set(digests.map(({ began }) => began));
  return digests.reduce((sum, { tokens, read }) => {
    return tokens && (read === undefined || uncounted.delete(read)) ? sum + tokens : sum;
  }, 0);
}

export interface SessionDigest {
  store: SessionStore;
  row: SessionRow;
  /** The sound recordings that count, in the order of `session.json` and then by time. */
  current: Digest[];
  obsolete: Digest[];
  damaged: Damage[];
}

export function digestSession(
  store: SessionStore,
  files: (Digest | Damage)[],
  manifest: Manifest | Damage | undefined,
): SessionDigest {
  const damaged = files.filter(isDamage);
  const sound = files.filter((file): file is Digest => !isDamage(file));
  if (manifest && isDamage(manifest)) damaged.push(manifest);
  const listed = manifest && isDamage(manifest) ? undefined : manifest;
  const marked = new Set<string>(listed?.obsolete);
  const position = new Map(listed?.used.map((file, index) => [file, index]));
  const current = sound
    .filter(({ file }) => !marked.has(file))
    .map((digest) => ({
      digest,
      rank: position.get(digest.file) ?? position.size,
      time: Date.parse(digest.recordedAt),
    }))
    .sort((a, b) => a.rank - b.rank || a.time - b.time);
  const digests = current.map(({ digest }) => digest);
  const latest = current.reduce((latest, { time }) => Math.max(latest, time), -Infinity);
  const calls = digests.filter(({ kind }) => kind === "http").length;
  const row: SessionRow = {
    name: store.name,
    calls,
    tools: digests.length - calls,
    models: [...new Set(digests.flatMap(({ model }) => model ?? []))].sort(),
    tokens: tokensOf(digests),
    recordedAt: digests.length ? new Date(latest).toISOString() : null,
    obsolete: sound.length - digests.length,
    damaged: damaged.length,
  };
  return { store, row, current: digests, obsolete: sound.filter(({ file }) => marked.has(file)), damaged };
}
