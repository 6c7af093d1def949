import { messageOf } from "../../core/errors.js";
import type { RecordedResponse } from "../../core/exchange.js";
import { asObject, asString, type JsonObject } from "../../core/json.js";
import { excerpt } from "../../core/printable.js";
import { foldReply } from "../../dialects/fold.js";
import { isPending } from "../../dialects/responses/items.js";
import { REDACTED } from "../../redaction/secrets.js";
import { type Answer, answerOf } from "./answer.js";
import { type Change, changesBetween } from "./changes.js";
import type { Call } from "./plan.js";
import { type Prepared, serialize, withoutReasoning } from "./request.js";
import type { Sender } from "./sender.js";

export interface Comparison {
  session: string;
  file: string;
  asked?: string;
  /** `planned` is for a dry run. */
  result: "same" | "changed" | "failed" | "planned";
  changes: Change[];
  notes: string[];
  error?: string;
  recorded: Answer;
  live?: Answer;
}

export function planned({ run, file, recording, recorded }: Call): Comparison {
  const { asked } = recording.summary;
  return { session: run.session.name, file, asked, result: "planned", changes: [], notes: [], recorded };
}

const errorIn = (response: RecordedResponse): JsonObject => asObject(foldReply(response)?.error) ?? {};

function failureOf(response: RecordedResponse, redact: (text: string) => string): Error {
  const said = asString(errorIn(response).message) ?? response.body.join("");
  const how = response.status < 300 ? "gave no answer" : `answered ${response.status}`;
  return new Error(`The upstream ${how}: ${excerpt(redact(said), 500) || "(no message)"}`);
}

/** Never throws: a call that fails is a finding, and the others go on. */
export async function compareCall(call: Call, sender: Sender): Promise<Comparison> {
  const { request } = call.recording;
  const { scrubber } = call.run;
  const redact = (text: string): string => scrubber.secrets.text(text);
  let notes: string[] = [];
  const send = (prepared: Prepared) => {
    const text = serialize(prepared.body, request.exactIntegers);
    notes = [
      ...prepared.notes,
      ...(text.includes(REDACTED) ? [`sent with ${REDACTED} in place of a secret`] : []),
    ];
    return sender.send(request, text);
  };
  try {
    const prepared = call.prepare();
    let sent = await send(prepared);
    // Reasoning that another account encrypted.
    const isForeign =
      sent.response.status === 400 && errorIn(sent.response).code === "invalid_encrypted_content";
    const plain = isForeign && withoutReasoning(prepared);
    if (plain) sent = await send(plain);
    const raw = sent.response.status < 300 ? foldReply(sent.response) : undefined;
    if (!raw || raw.error || isPending(raw) || !(raw.output ?? raw.choices))
      throw failureOf(sent.response, redact);
    // The recording was sanitized, so the live reply must be, or every blanked value would show as a change.
    const headers = { "content-type": sent.response.headers["content-type"] ?? "application/json" };
    const reply = foldReply(await scrubber.response(request, request, { ...sent.response, headers }));
    const live = answerOf(reply ?? {}, prepared.body, sent.ms);
    const changes = changesBetween(call.recorded, live);
    return { ...planned(call), result: changes.length ? "changed" : "same", changes, notes, live };
  } catch (error) {
    return { ...planned(call), result: "failed", notes, error: redact(messageOf(error)) };
  }
}
