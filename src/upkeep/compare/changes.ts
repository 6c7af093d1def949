import { canonicalJson, type Json } from "../../core/json/values.js";
import { differences } from "../../matching/diff.js";
import type { Answer, ChosenCall } from "./answer.js";

export const ASPECTS = ["tools", "arguments", "output", "text", "ending"] as const;
export type Aspect = (typeof ASPECTS)[number];

export interface Change {
  aspect: Aspect;
  /** Within the structured output, or a tool's name and the path within its arguments. */
  path?: string;
  recorded?: Json;
  live?: Json;
}

function valueChanges(
  aspect: Aspect,
  before: Json | undefined,
  after: Json | undefined,
  root: string,
): Change[] {
  return [...differences(before, after, root)].map(({ path, recorded, received }) => ({
    aspect,
    path,
    recorded,
    live: received,
  }));
}

/** Parallel calls come in any order, so equal calls pair off first, and the rest by name. */
function argumentChanges(recorded: ChosenCall[], live: ChosenCall[]): Change[] {
  const unpaired = live.map((call) => ({ call, text: canonicalJson({ ...call }) }));
  const take = (fits: (other: (typeof unpaired)[number]) => boolean): ChosenCall | undefined => {
    const index = unpaired.findIndex(fits);
    return index === -1 ? undefined : unpaired.splice(index, 1)[0]?.call;
  };
  const altered = recorded.filter((call) => {
    const own = canonicalJson({ ...call });
    return !take(({ text }) => text === own);
  });
  return altered.flatMap((call) => {
    const partner = take((other) => other.call.name === call.name);
    return partner ? valueChanges("arguments", call.arguments, partner.arguments, call.name) : [];
  });
}

export function changesBetween(recorded: Answer, live: Answer): Change[] {
  const whole = (aspect: Aspect, before: Json, after: Json): Change[] =>
    canonicalJson(before) === canonicalJson(after) ? [] : [{ aspect, recorded: before, live: after }];
  const names = ({ calls }: Answer): string[] => calls.map(({ name }) => name).sort();
  const isStructured = recorded.output !== undefined || live.output !== undefined;
  // JSON on one side only is shown against the other's text.
  const outputOf = ({ output, text }: Answer): Json | undefined =>
    output === undefined ? text || undefined : output;
  return [
    ...whole("tools", names(recorded), names(live)),
    ...argumentChanges(recorded.calls, live.calls),
    ...(isStructured
      ? valueChanges("output", outputOf(recorded), outputOf(live), "$")
      : whole("text", recorded.text, live.text)),
    ...whole("ending", recorded.ending, live.ending),
  ];
}
