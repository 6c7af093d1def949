// Groups misses by their cause, so that one edit to a shared prompt is told once.

import { addCosts, formatCost } from "../../core/dollars.js";
import { capped, plural, quoted } from "../../core/printable.js";
import type { Problem, Spending } from "./journal.js";

/** One reason for a miss. */
export interface Cause {
  /** It is equal for the same edit in any test. */
  key: string;
  /** For a difference: where it is, and the lines of the miss that show it. */
  shown?: { path: string; text: string };
}

export interface Diagnosis {
  /** The miss's message, less the remedy. */
  text: string;
  causes: Cause[];
  /** What has to be done before the call can be recorded, such as `set OPENAI_API_KEY`. */
  firstStep?: string;
  /** Lists what recording the miss's run would pay for again, by the file that prices it. It is absent when nothing was recorded. */
  redone?(): Map<string, Spending>;
}

/** How to mend all the misses of a summary. */
export interface Remedies {
  /** Such as `run: npx vitest run -u`. */
  record: string;
  accept: string;
  /** What a session stands for. */
  noun: "test" | "session";
}

interface Group {
  path?: string;
  /** The first miss with this cause, less the differences of earlier groups. */
  text: string;
  session: string;
  calls: number;
  sessions: Set<string>;
}

interface Missed {
  redone?: Diagnosis["redone"];
  /** The misses that have no earlier recording to take a price from. */
  unknown: number;
  isAcceptable: boolean;
}

/** These bound the memory of a proxy that runs for days. */
const MAX_GROUPS = 1000;
const MAX_SESSIONS = 20_000;

export class MissGroups {
  readonly #groups = new Map<string, Group>();
  readonly #sessions = new Map<string, Missed>();
  readonly #firstSteps = new Set<string>();
  #count = 0;
  #firstMessage = "";

  /** The message with one line in place of the differences that an earlier miss has shown. */
  shortened(message: string, { causes }: Diagnosis): string {
    const told = causes.flatMap(({ key, shown }) => {
      const group = this.#groups.get(key);
      return group && shown ? { ...shown, session: group.session } : [];
    });
    const [first] = told;
    if (!first) return message;
    const paths = told.map(({ path }) => path).join(", ");
    const line = `\n    ${paths} changed, in the same way as in session ${quoted(first.session)}. The summary shows how.`;
    return told.reduce((rest, each) => rest.replace(each.text, () => (each === first ? line : "")), message);
  }

  add(miss: Problem, diagnosis: Diagnosis): void {
    const { session } = miss;
    if (this.#count++ === 0) this.#firstMessage = miss.message;
    if (this.#sessions.size >= MAX_SESSIONS && !this.#sessions.has(session)) return;
    if (diagnosis.firstStep) this.#firstSteps.add(diagnosis.firstStep);
    const text = this.shortened(diagnosis.text, diagnosis);
    for (const { key, shown } of diagnosis.causes) {
      if (!this.#groups.has(key) && this.#groups.size < MAX_GROUPS)
        this.#groups.set(key, { path: shown?.path, text, session, calls: 0, sessions: new Set() });
      const group = this.#groups.get(key);
      if (group) group.calls++;
      group?.sessions.add(session);
    }
    const before = this.#sessions.get(session);
    this.#sessions.set(session, {
      redone: diagnosis.redone ?? before?.redone,
      unknown: (before?.unknown ?? 0) + (diagnosis.redone ? 0 : 1),
      isAcceptable: Boolean(miss.acceptable || before?.isAcceptable),
    });
  }

  /** The summary's paragraphs: each cause, the commonest first, and then what mends them. A lone miss is left out if it `wasShown`. */
  describe({ record, accept, noun }: Remedies, wasShown = false): string[] {
    if (this.#count === 0) return [];
    const redone = new Map([...this.#sessions].map(([name, missed]) => [name, missed.redone?.()]));
    const costIn = (sessions: string[]): string =>
      describeCost(
        [...new Map(sessions.flatMap((name) => [...(redone.get(name) ?? [])])).values()],
        sessions.reduce((sum, name) => sum + (this.#sessions.get(name)?.unknown ?? 0), 0),
      );
    const all = [...this.#sessions.keys()];
    const total = `Recording would take ${costIn(all)}.`;
    const acceptable = [...this.#sessions.values()].filter(({ isAcceptable }) => isAcceptable).length;
    const which = acceptable < all.length ? ` of ${plural(acceptable, noun)}` : "";
    const toAccept = acceptable > 0 ? [`To keep the recorded answers${which} at no cost, ${accept}`] : [];
    if (this.#count === 1) {
      const isOffered = /--mode accept|RESPOOL_MODE=accept/.test(this.#firstMessage);
      return [...(wasShown ? [] : [this.#firstMessage]), total, ...(isOffered ? [] : toAccept)];
    }

    // The differences that one miss was the first to show share its paragraph.
    const paragraphs = new Map<string, Set<string>>();
    for (const group of [...this.#groups.values()].sort((a, b) => b.sessions.size - a.sessions.size)) {
      const { path, text, calls, sessions } = group;
      const lines = paragraphs.get(text) ?? new Set([text]);
      const cause = path ? `this difference at ${path}` : "this cause";
      const where = sessions.size > 1 ? plural(sessions.size, noun) : plural(calls, "call");
      const cost = this.#groups.size > 1 ? ` Recording them would take ${costIn([...sessions])}.` : "";
      if (calls > 1) lines.add(`  ${where} missed with ${cause}.${cost}`);
      paragraphs.set(text, lines);
    }
    return [
      ...capped(
        [...paragraphs.values()].map((lines) => [...lines].join("\n")),
        (count) => `And ${count} more like these.`,
      ),
      [
        `${plural(this.#count, "call")} missed in ${plural(all.length, noun)}. ${total}`,
        `To record them, ${[...this.#firstSteps, record].join(", then ")}`,
        ...toAccept,
      ].join("\n"),
    ];
  }
}

function describeCost(redone: Spending[], unknown: number): string {
  if (redone.length === 0) return `at least ${plural(unknown, "call")}, at a cost that no recording shows`;
  const tokens = redone.reduce((sum, call) => sum + (call.tokens ?? 0), 0);
  const priced = addCosts(
    redone.map(({ costUsd }) => ({ costUsd, unpriced: Number(costUsd === undefined) })),
  );
  const dollars = formatCost({ ...priced, unpriced: priced.unpriced + unknown }) ?? "no known price";
  return `about ${plural(redone.length + unknown, "call")} (${dollars}, ${plural(tokens, "token")})`;
}
