import type { RepeatedRequest } from "../../core/dialect.js";
import { messageOf } from "../../core/errors.js";
import { bodyOf, type RecordedResponse } from "../../core/http/exchange.js";
import type { Json } from "../../core/json/values.js";
import { excerpt } from "../../core/printable.js";
import type { TurnReading } from "../../core/turn.js";
import { readTurn } from "../../dialects/index.js";
import { PLACEHOLDER, REDACTED, withoutNumbers } from "../../matching/placeholders.js";
import { type Change, changesBetween } from "../../transcript/comparison/changes.js";
import { isAnswered, type MeasuredAnswer, measuredAnswer } from "./measured-answer.js";
import type { PlannedCall, Shown } from "./plan.js";
import { type Sender, serialize } from "./sender.js";

/** A change under the names that `compare` prints for its two sides. */
export type LiveChange = Pick<Change, "aspect" | "path"> & { recorded?: Json; live?: Json };

export interface Comparison extends Shown {
  asked?: string;
  /** Where the set-up has changed since the provider gave the recorded answer. */
  accepted?: string[];
  /** `planned` is for a dry run. */
  result: "same" | "changed" | "failed" | "planned";
  changes: LiveChange[];
  notes: string[];
  error?: string;
  recorded: MeasuredAnswer;
  live?: MeasuredAnswer;
}

export function planned({ shown, asked, recorded, recording, run }: PlannedCall): Comparison {
  const accepted = run.scrubber.secrets.json(recording.accepted?.changed);
  return { ...shown, asked, accepted, result: "planned", changes: [], notes: [], recorded };
}

function failureOf(
  { turn }: TurnReading,
  response: RecordedResponse,
  redact: (text: string) => string,
): Error {
  const { message, type, code } = turn.error ?? {};
  const said = (type || code) && message ? message : response.body.join("");
  const how = response.status < 300 ? "gave no answer" : `answered ${response.status}`;
  return new Error(`The upstream ${how}: ${excerpt(redact(said), 500) || "(no message)"}`);
}

/** Never throws: a call that fails is a finding, and the others go on. */
export async function compareCall(call: PlannedCall, sender: Sender): Promise<Comparison> {
  const { request } = call.recording;
  const { scrubber } = call.run;
  const redact = (text: string): string => scrubber.secrets.text(text);
  let notes: string[] = [];
  const send = (prepared: RepeatedRequest) => {
    const redacted = call.redactRequest(prepared.request);
    const text = serialize(bodyOf(redacted), request.exactIntegers);
    notes = [
      ...(prepared.notes ?? []),
      ...(PLACEHOLDER.test(text) ? [`sent with ${REDACTED} in place of a secret`] : []),
    ];
    return sender.send(redacted, text);
  };
  try {
    const prepared = call.prepare();
    let sent = await send(prepared);
    const instead = prepared.afterRefusal?.(sent.response);
    if (instead) sent = await send(instead);
    const raw = readTurn({ request: prepared.request, response: sent.response });
    if (!isAnswered(raw)) throw failureOf(raw, sent.response, redact);
    // The recording was sanitized, so the live reply must be, or every blanked value would show as a change.
    const headers = { "content-type": sent.response.headers["content-type"] ?? "application/json" };
    const response = await scrubber.response(request, request, { ...sent.response, headers });
    const exchange = { request: prepared.request, response };
    const live = measuredAnswer(readTurn(exchange), exchange, sent.ms);
    // The run that recorded met the secrets in another order, so their numbers say nothing.
    const changes = changesBetween(withoutNumbers(call.recorded), withoutNumbers(live)).map(
      ({ before, after, ...place }) => ({ ...place, recorded: before, live: after }),
    );
    return { ...planned(call), result: changes.length ? "changed" : "same", changes, notes, live };
  } catch (error) {
    return { ...planned(call), result: "failed", notes, error: redact(messageOf(error)) };
  }
}
