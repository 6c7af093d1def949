// With `ignore: ["stream"]`, a recording of one call style answers the others. Each style keeps a key of its own.

import type { Dialect } from "../core/dialect.js";
import { addThenRekey, type Hints } from "../core/hints.js";
import type { RecordedRequest, RecordedResponse } from "../core/http/exchange.js";
import { readTurn } from "../dialects/index.js";
import type { Candidate } from "../matching/identity.js";
import { keepingDigits } from "../redaction/secret-numbers.js";
import { fileName } from "../store/names.js";
import type { SessionStore } from "../store/store.js";

export const adviseIgnoringStream = (hints: Hints): string[] => [
  `It was recorded in another call style. To let one recording answer plain and streamed calls, add ${addThenRekey(hints)}`,
  '  ignore: ["stream"],',
];

/** Nothing when the key has no answer to offer. An error is left out, since it may be about the style that it was asked in. */
export function asOtherStyle(session: SessionStore, candidate: Candidate): Candidate[] {
  const refuted = new Set(candidate.refuted);
  let take = 1;
  for (; session.stamp(fileName(candidate.stem, take)); take++) {
    const recording = session.read(fileName(candidate.stem, take));
    const reading = recording?.kind === "http" ? readTurn(recording) : undefined;
    if (!reading?.isGenerated || reading.turn.error) refuted.add(take);
  }
  return refuted.size < take - 1 ? [{ ...candidate, refuted, isOtherStyle: true }] : [];
}

/** A recorded reply in the style that `request` asks for. */
export function restyled(
  response: RecordedResponse,
  request: RecordedRequest,
  dialect: Dialect,
): RecordedResponse {
  const exact = keepingDigits(
    response,
    { from: dialect, to: dialect },
    (quoted) => dialect.writer?.writeReply(dialect.reader.fold(quoted) ?? {}, request) ?? quoted,
  );
  return { ...exact, headers: { ...response.headers, ...exact.headers } };
}
