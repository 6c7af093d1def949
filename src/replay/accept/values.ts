// An accepted recording keeps the values that its variables and secrets had when it was made, and today's request is written
// with those. So its reply stays byte for byte, later turns that name the same values still agree, and no machine leaves a trace.
import type { RecordedRequest } from "../../core/http/exchange.js";
import { dialectOf } from "../../dialects/index.js";
import { REDACTED, replacingInReply } from "../../matching/placeholders.js";
import { rewriteJson } from "../../matching/rewrite.js";
import { type Bindings, PATH_PREFIX, substitution } from "../../matching/variables.js";
import type { Pairing } from "./pairing.js";

/** A secret that is new gets a placeholder that the recording does not use. */
function* freePlaceholders(taken: readonly string[]): Generator<string, never> {
  for (let number = 1; ; number++) {
    const placeholder = number === 1 ? REDACTED : `[redacted:${number}]`;
    if (!taken.includes(placeholder)) yield placeholder;
  }
}

/** Today's variables, with the recorded value wherever there is one. */
export function recordedValues(
  recorded: Bindings = {},
  today: Bindings = {},
  pairing: Pairing,
): Bindings | undefined {
  const free = freePlaceholders(recorded[REDACTED] ?? []);
  const lists = Object.entries(today).map(([name, values]) => {
    const places = pairing.get(name) ?? [];
    const valueAt = (value: string, at: number): string =>
      recorded[name]?.[places[at] ?? -1] ?? (name === REDACTED ? free.next().value : value);
    return [name, values.map(valueAt)];
  });
  return lists.length > 0 ? Object.fromEntries(lists) : undefined;
}

/** The request with the values of `to` in the places of those of `from`. */
export function withValues(
  request: RecordedRequest,
  from: Bindings = {},
  to: Bindings = {},
): RecordedRequest {
  const pairsOf = (isWanted: (name: string) => boolean): Map<string, string> =>
    new Map(
      Object.entries(from)
        .filter(([name]) => isWanted(name))
        .flatMap(([name, values]) => values.map((value, at) => [value, to[name]?.[at] ?? value] as const))
        .filter(([value, other]) => value !== other),
    );
  const [secrets, values] = [pairsOf((name) => name === REDACTED), pairsOf((name) => name !== REDACTED)];
  const paths = new Set(pairsOf((name) => name.startsWith(PATH_PREFIX)).keys());
  const dialect = dialectOf(request);
  const rewriters = [
    ...(secrets.size > 0 ? [replacingInReply((held) => secrets.get(held) ?? held, dialect)] : []),
    ...(values.size > 0 ? [substitution(values, dialect, paths)] : []),
  ];
  return { ...request, body: rewriters.reduce(rewriteJson, request.body) };
}
