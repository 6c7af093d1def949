import { RespoolError } from "../protocol/errors.js";
import { foldReply } from "../protocol/fold.js";
import { asString } from "../protocol/json.js";
import { bodyOf, responseRoute } from "../protocol/routes.js";
import type { Recording } from "../recordings/format.js";
import { MANIFEST_FILE } from "../recordings/names.js";
import type { SessionStore } from "../recordings/store.js";
import type { Damage, RecordingRow, SessionRow } from "./wire.js";

/** The little that a listing keeps of a recording. */
export interface Digest extends RecordingRow {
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
  const { kind, recordedAt, durationMs } = recording;
  const { asked, answered, called, model, tokens } = recording.summary;
  const row = { file, kind, recordedAt, durationMs, asked, answered, called, model, tokens };
  if (recording.kind === "tool")
    return { ...row, what: recording.toolName, failed: Boolean(recording.error) };
  const { request, response } = recording;
  const isUnfinished = bodyOf(request).background === true && tokens === undefined;
  return {
    ...row,
    what: `${request.method} ${request.path}`,
    failed: response.status >= 400,
    began: isUnfinished ? asString(foldReply(response)?.id) : undefined,
    read: responseRoute(request.path)?.id,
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

export function digestSession(store: SessionStore, files: (Digest | Damage)[]): SessionDigest {
  const damaged = files.filter(isDamage);
  const sound = files.flatMap((file) => (isDamage(file) ? [] : [file]));
  const manifest = orDamage(MANIFEST_FILE, () => store.readManifest() ?? { used: [], obsolete: [] });
  if (isDamage(manifest)) damaged.push(manifest);
  const listed = isDamage(manifest) ? undefined : manifest;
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
