// Two recordings of one conversation hold other values of their variables. Labels take their places, so that they compare.
import { type Json, mapStrings } from "../../core/json/values.js";
import type { HttpRecording, Recording } from "../../core/recording.js";
import { toolData } from "../../dialects/generic/index.js";
import { dialectOf } from "../../dialects/index.js";
import { REDACTED, withoutNumbers } from "../../matching/placeholders.js";
import { rewriteJson } from "../../matching/rewrite.js";
import type { Rules } from "../../matching/rules.js";
import { substitution } from "../../matching/variables.js";
import { withoutVarying } from "../../matching/varying.js";
import { isInstruction, readRequest, setupOf } from "../../transcript/comparison/setup.js";

const SET_UP_LABEL = /<(\w+) after [\p{L}\p{N}]*(?: \d+)?>/gu;
const UNKNOWN_VALUE = /\{\{(\w+):[1-9]\d*\}\}/g;
const MAX_WORD = 60;

const inTexts = <T extends Json>(value: T, change: (text: string) => string): T =>
  mapStrings(value, change) as T;

/** Leaves only the variable's name of each label of the set-up, except for those that `isKept` spares. */
export const withPlainLabels = <T extends Json>(value: T, isKept = (_label: string): boolean => false): T =>
  inTexts(value, (text) =>
    text.replace(SET_UP_LABEL, (label, name) => (isKept(label) ? label : `<${name}>`)),
  );

/** The texts of a call's dialogue and of its set-up. All of a tool's call is dialogue. */
function textsOf(recording: Recording): { dialogue: string; setup: string } {
  if (recording.kind !== "http") return { dialogue: "", setup: "" };
  const joined = (value: Json): string => {
    const texts: string[] = [];
    inTexts(value, (text) => `${texts.push(text)}`);
    return texts.join("\n");
  };
  const reading = readRequest(recording.request);
  const said = reading.input.filter((item) => !isInstruction(item));
  return { dialogue: joined(said as unknown as Json), setup: joined(setupOf(reading)) };
}

/**
 * A value of the dialogue is labelled by its place there, as `<order 1>`. An edit may add, drop or move the values of
 * the set-up, so each of those is labelled by the word before it, as `<id after Tenant>`.
 */
export class VariableLabels {
  readonly #labels = new Map<string, string>();
  readonly #counts = new Map<string, number>();

  constructor(private readonly rules: Rules) {}

  get all(): string[] {
    return [...this.#labels.values()];
  }

  /** A chained request leaves its history out, so its values are numbered on from those of earlier turns. */
  learn(recording: Recording, isChained = false): void {
    const { variables = {}, aliases = {} } = recording;
    for (const [alias, first] of Object.entries(aliases)) {
      const label = this.#labels.get(first);
      if (label) this.#labels.set(alias, label);
    }
    const named = Object.entries(variables).filter(([name]) => name !== REDACTED);
    if (named.length === 0) return;
    const { dialogue, setup } = textsOf(recording);
    const uses = new Map<string, number>();
    const labelInSetUp = (name: string, value: string): string => {
      const at = setup.indexOf(value);
      const word =
        setup
          .slice(Math.max(0, at - MAX_WORD), at)
          .match(/[\p{L}\p{N}]+/gu)
          ?.at(-1) ?? "";
      const isOfValue = named.some(([, values]) => values.some((other) => other.endsWith(word)));
      const label = `${name} after ${isOfValue ? "" : word}`;
      const use = (uses.get(label) ?? 0) + 1;
      uses.set(label, use);
      return use === 1 ? `<${label}>` : `<${label} ${use}>`;
    };
    for (const [name, values] of named) {
      let count = isChained ? (this.#counts.get(name) ?? 0) : 0;
      for (const value of values.toSorted((a, b) => dialogue.indexOf(a) - dialogue.indexOf(b))) {
        if (isChained && this.#labels.has(value)) continue;
        const isOfSetUp = setup.includes(value) && !dialogue.includes(value);
        this.#labels.set(value, isOfSetUp ? labelInSetUp(name, value) : `<${name} ${++count}>`);
      }
      this.#counts.set(name, count);
    }
  }

  /** The set-up's own text shows where its values stand, so their labels need not. */
  inBody({ request }: HttpRecording): Json | undefined {
    if (this.#labels.size === 0) return request.body;
    const plain = new Map([...this.#labels].map(([value, label]) => [value, withPlainLabels(label)]));
    return rewriteJson(request.body, substitution(plain, dialectOf(request)));
  }

  /** Today's masks and variables apply too, since a reply may bring a value that no request has held yet. */
  inData<T extends Json>(value: T): T {
    const { masks, variables } = this.rules;
    const labelled = this.#labels.size ? rewriteJson(value, substitution(this.#labels, toolData)) : value;
    const neutral = withoutNumbers(withoutVarying(labelled, toolData, { masks, variables }).value as T);
    return inTexts(neutral, (text) => text.replace(UNKNOWN_VALUE, "<$1>"));
  }
}
