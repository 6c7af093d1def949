// With `ignore: ["stream"]`, a recording of one call style answers the others. Each style keeps a key of its own.
import type { Dialect } from "../core/dialect.js";
import { addThenRekey, type Hints } from "../core/hints.js";
import type { RecordedRequest, RecordedResponse } from "../core/http/exchange.js";
import type { Run } from "../runs/run.js";
import type { StandIn } from "../runs/stand-ins.js";
import { fileName } from "../store/names.js";

export const adviseIgnoringStream = (hints: Hints): string[] => [
  `It was recorded in another call style. To let one recording answer plain and streamed calls, add ${addThenRekey(hints)}`,
  '  ignore: ["stream"],',
];

/** Nothing when the key has no recording to offer. An error may be about the very style that it was asked in. */
function asOtherStyle({ session }: Run, key: StandIn, dialect: Dialect): StandIn[] {
  const refuted = new Set(key.refuted);
  let take = 1;
  for (; session.stamp(fileName(key.stem, take)); take++) {
    const recording = session.read(fileName(key.stem, take));
    const reading = recording?.kind === "http" ? dialect.reader.readTurn(recording) : undefined;
    if (!reading?.isGenerated || reading.turn.error) refuted.add(take);
  }
  return refuted.size < take - 1 ? [{ ...key, refuted, isOtherStyle: true }] : [];
}

/** The recorded keys of a request's other styles. `keysOf` gives a request's key and then its stand-ins. */
export async function recordedStyles(
  run: Run,
  real: RecordedRequest,
  dialect: Dialect,
  own: StandIn[],
  keysOf: (styled: RecordedRequest) => Promise<StandIn[]>,
): Promise<StandIn[]> {
  const { writer } = dialect;
  if (!writer?.accepts(real) || own.some(({ stem }) => run.session.holds(stem))) return [];
  const tried = new Set(own.map(({ stem }) => stem));
  const found: StandIn[] = [];
  for (const styled of writer.styles(real)) {
    for (const { stem, variables, refuted } of await keysOf(styled)) {
      if (!tried.has(stem)) found.push(...asOtherStyle(run, { stem, variables, refuted }, dialect));
      tried.add(stem);
    }
  }
  return found;
}

/** A recorded reply in the style that `request` asks for. */
export function restyled(
  response: RecordedResponse,
  request: RecordedRequest,
  dialect: Dialect,
): RecordedResponse {
  const written = dialect.writer?.writeReply(dialect.reader.fold(response) ?? {}, request) ?? response;
  return { ...written, headers: { ...response.headers, ...written.headers } };
}
