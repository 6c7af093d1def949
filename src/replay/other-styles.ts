// With `ignore: ["stream"]`, a recording of one call style answers the others. Each style keeps a key of its own.

import type { Dialect } from "../core/dialect.js";
import { addThenRekey, type Hints } from "../core/hints.js";
import type { RecordedRequest, RecordedResponse } from "../core/http/exchange.js";
import { readTurn } from "../dialects/index.js";
import type { Candidate } from "../matching/identity.js";
import type { Finder } from "../matching/search.js";
import { quoteNumbersInReply, unquoteNumbersInReply } from "../redaction/secret-numbers.js";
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

/** Finds a number that JavaScript would write otherwise, such as `20.0` or an id above 2^53. */
const findRespelled: Finder = (value) =>
  String(Number(value)) === value ? [] : [{ name: "number", value, start: 0, end: value.length }];

/** A recorded reply in the style that `request` asks for. */
export function restyled(
  response: RecordedResponse,
  request: RecordedRequest,
  dialect: Dialect,
): RecordedResponse {
  // Folding parses a tool's arguments, so such numbers go through it as strings.
  const quoted = quoteNumbersInReply(response, findRespelled, dialect);
  const written = dialect.writer?.writeReply(dialect.reader.fold(quoted) ?? {}, request) ?? quoted;
  const exact = quoted === response ? written : unquoteNumbersInReply(written, dialect);
  return { ...exact, headers: { ...response.headers, ...exact.headers } };
}
