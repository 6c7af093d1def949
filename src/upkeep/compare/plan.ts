import { RespoolError } from "../../core/errors.js";
import { asString, isObject, type JsonObject } from "../../core/json.js";
import { foldReply } from "../../dialects/fold.js";
import { isPending } from "../../dialects/responses/items.js";
import { bodyOf, CHAT, conversationOf, RESPONSES } from "../../dialects/responses/routes.js";
import { Archive } from "../../dialects/responses/state/archive.js";
import { storedConversation } from "../../dialects/responses/state/conversations.js";
import { storedResponse } from "../../dialects/responses/state/responses.js";
import type { Engine } from "../../pipeline/engine.js";
import type { Run } from "../../pipeline/run.js";
import { Take } from "../../pipeline/takes.js";
import { readEntries } from "../../store/entries.js";
import type { HttpRecording } from "../../store/format.js";
import { parseFileName } from "../../store/names.js";
import type { Store } from "../../store/store.js";
import { type Answer, answerOf } from "./answer.js";
import { type Prepared, prepare, usesRemoteTools } from "./request.js";

export interface Choice {
  model?: string;
  /** Only the calls that were recorded at this named upstream. */
  provider?: string;
  remoteTools?: boolean;
}

export const SKIP_REASONS = {
  notGeneration: "not a text generation call",
  noAnswer: "recorded with an error, or without its final answer",
  otherProvider: "recorded at another upstream (choose it with --provider)",
  remoteTools: "would let the model use an MCP server or a kept container (allow with --remote-tools)",
  noHistory: "part of a conversation that the recordings do not hold whole",
} as const;
export type SkipReason = keyof typeof SKIP_REASONS;

export interface Call {
  run: Run;
  file: string;
  recording: HttpRecording;
  recorded: Answer;
  /** On demand, since a long chain's requests are together far larger than its recordings. */
  prepare(): Prepared;
}

export type Step = Call | { run: Run; file: string; skipped: SkipReason };

/** A name stands for its session and for those below it. No name stands for all. */
export function chooseSessions(store: Store, names: string[]): string[] {
  const all = store.sessions().map(({ name }) => name);
  if (all.length === 0)
    throw new RespoolError("no_recordings", `There are no recordings in ${store.root}. Check --dir.`);
  const chosen = names.flatMap((name) => {
    const found = all.filter(
      (session) => session === name || session.startsWith(`${name.replace(/\/$/, "")}/`),
    );
    if (found.length > 0) return found;
    throw new RespoolError("unknown_session", `No session is named ${JSON.stringify(name)}. See respool ls.`);
  });
  return names.length ? [...new Set(chosen)] : all;
}

const GENERATION = new Set([RESPONSES, CHAT, "/v1/completions"]);

function recordedAnswer(
  { request, response, durationMs }: HttpRecording,
  archive: Archive,
): Answer | undefined {
  const first = response.status < 300 ? foldReply(response) : undefined;
  const wasPolled = first && isPending(first);
  const reply: JsonObject | undefined = wasPolled
    ? storedResponse(archive, asString(first.id) ?? "")?.latest.reply
    : first;
  if (!reply || reply.error || isPending(reply) || reply.status === "cancelled") return undefined;
  return answerOf(reply, bodyOf(request), wasPolled ? undefined : durationMs || undefined);
}

function stepFor(run: Run, file: string, recording: HttpRecording, choice: Choice): Step {
  const skip = (skipped: SkipReason): Step => ({ run, file, skipped });
  const { request } = recording;
  const { method, path, body, encoding, upstream } = request;
  if (method !== "POST" || !GENERATION.has(path) || encoding || !isObject(body) || body.generate === false)
    return skip("notGeneration");
  // A model's name means something to one provider only.
  if ((choice.model ?? choice.provider) !== undefined && upstream !== choice.provider)
    return skip("otherProvider");
  if (!choice.remoteTools && usesRemoteTools(body)) return skip("remoteTools");
  const archive = new Archive(run, upstream, "recorded");
  const recorded = recordedAnswer(recording, archive);
  if (!recorded) return skip("noAnswer");
  const conversation = conversationOf(request);
  const held = conversation === undefined ? undefined : storedConversation(archive, conversation)?.items;
  // Sent as it is, the turn would be added to the real conversation.
  if (conversation !== undefined && !held) return skip("noHistory");
  const items = held?.map(({ item }) => item);
  return { run, file, recording, recorded, prepare: () => prepare(recording, choice.model, archive, items) };
}

/** The sessions' API calls in their order. It only reads, and holds one session at a time. */
export function* stepsOf(engine: Engine, sessions: string[], choice: Choice): Generator<Step> {
  for (const session of sessions) {
    const run = engine.open({ session });
    for (const { file, recording } of readEntries(run.session).current) {
      const name = parseFileName(file);
      if (recording.kind !== "http" || !name) continue;
      yield stepFor(run, file, recording, choice);
      // As a replay would, so that a conversation holds the turns before the next one and no others.
      run.state.note(
        recording.request,
        () => recording.response,
        recording,
        new Take(name.stem, name.take),
        "replayed",
      );
    }
  }
}
