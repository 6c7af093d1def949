import { canonicalJson, type Json } from "../../core/json/values.js";
import { differences } from "../../matching/diff.js";
import type { Answer, ChosenCall } from "./answer.js";

export const ASPECTS = ["tools", "arguments", "output", "text", "ending"] as const;
export type Aspect = (typeof ASPECTS)[number];

export interface Change {
  aspect: Aspect;
  /** Within the structured output, or a tool's name and the path within its arguments. */
  path?: string;
  before?: Json;
  after?: Json;
}

function wholeChange(aspect: Aspect, before: Json, after: Json): Change[] {
  return canonicalJson(before) === canonicalJson(after) ? [] : [{ aspect, before, after }];
}

export function valueChanges(
  aspect: Aspect,
  before: Json | undefined,
  after: Json | undefined,
  root: string,
): Change[] {
  return [...differences(before, after, root)].map(({ path, recorded, received }) => ({
    aspect,
    path,
    before: recorded,
    after: received,
  }));
}

/** Parallel calls come in any order, so equal calls pair off first, and the rest by name. */
function argumentChanges(before: ChosenCall[], after: ChosenCall[]): Change[] {
  const unpaired = after.map((call) => ({ call, text: canonicalJson({ ...call }) }));
  const take = (fits: (other: (typeof unpaired)[number]) => boolean): ChosenCall | undefined => {
    const index = unpaired.findIndex(fits);
    return index === -1 ? undefined : unpaired.splice(index, 1)[0]?.call;
  };
  const altered = before.filter((call) => {
    const own = canonicalJson({ ...call });
    return !take(({ text }) => text === own);
  });
  return altered.flatMap((call) => {
    const partner = take((other) => other.call.name === call.name);
    return partner ? valueChanges("arguments", call.arguments, partner.arguments, call.name) : [];
  });
}

/** Says how two answers differ. The list is empty when an app would take the same from both. */
export function changesBetween(before: Answer, after: Answer): Change[] {
  const names = ({ calls }: Answer): string[] => calls.map(({ name }) => name).sort();
  const isStructured = before.output !== undefined || after.output !== undefined;
  // JSON on one side only is shown against the other's text.
  const outputOf = ({ output, text }: Answer): Json | undefined =>
    output === undefined ? text || undefined : output;
  return [
    ...wholeChange("tools", names(before), names(after)),
    ...argumentChanges(before.calls, after.calls),
    ...(isStructured
      ? valueChanges("output", outputOf(before), outputOf(after), "$")
      : wholeChange("text", before.text, after.text)),
    ...wholeChange("ending", before.ending, after.ending),
  ];
}
