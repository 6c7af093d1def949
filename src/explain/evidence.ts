import type { Evidence } from "../core/evidence.js";
import { plural, quoted } from "../core/printable.js";
import { hostIn } from "../matching/addresses.js";
import { compareEvidence, type Mismatch, type Today } from "../matching/evidence.js";
import type { Lookup } from "../runs/call.js";
import type { Run } from "../runs/run.js";
import type { SessionIndex } from "../store/catalog/session-index.js";
import { takeOf } from "../store/names.js";

const MAX_SHOWN_WRITES = 5;

const HOW = { changed: "has another value", added: "is new", removed: "is no longer sent" };

function describeWrites({ writes: { all: writes } }: Today): string[] {
  const shown = writes.slice(-MAX_SHOWN_WRITES).map(({ label }) => `  ${label}`);
  const made = writes.length > 0 ? `${plural(writes.length, "write")}, ending with:` : "none.";
  return [
    `It was recorded after other writes to this server. This run and its set-up have made ${made}`,
    ...shown,
  ];
}

function describe(
  { aspect, name = "", how = "changed" }: Mismatch,
  stored: Evidence,
  today: Today,
): string[] {
  switch (aspect) {
    case "host": {
      const [before, now] = [hostIn(stored.host), hostIn(today.host?.name)];
      return before === now
        ? [`It was answered by ${before} under another path than the upstream's URL has now.`]
        : [`It was answered by ${before}, and the upstream is now ${now}.`];
    }
    case "headers":
      return [
        `The header ${name} ${HOW[how]}.`,
        `If it cannot alter the answer, add "headers.${name}" to ignore.`,
      ];
    case "fields":
      return [`The field ${name} ${HOW[how]}.`, `If it cannot alter the answer, add "${name}" to ignore.`];
    case "environment":
      return [`The server's variable ${name} ${HOW[how]}.`];
    case "arguments":
      return [`Argument ${name} of the server's command ${HOW[how]}.`];
    case "secrets":
      return [
        `A hidden value in ${quoted(name)} differs. The name of its variable or header leaves open whether it is a credential or an id.`,
        "If it is a credential, keep it in a variable with a name such as *_API_KEY.",
      ];
    case "caller":
      return [`It was recorded for another caller: ${quoted(name)} ${HOW[how]}.`];
    case "writes":
      return describeWrites(today);
  }
}

/** Says how the unused recordings of a call's key differ in their evidence. It gives nothing when none does. */
export function describeEvidence(run: Run, lookup: Lookup, index: SessionIndex): string[] | undefined {
  const today = run.witness.today(lookup);
  const misfits = [lookup.stem, ...(index.siblings().get(lookup.stem) ?? [])].flatMap((stem) => {
    const file = index.filesOf(stem).find((name) => takeOf(name) === run.takes.upcoming(stem));
    const stored = file && run.session.readIfSound(file)?.evidence;
    const { mismatches } = compareEvidence(stored || undefined, today);
    return stored && mismatches.length > 0 ? [{ file, stored, mismatches }] : [];
  });
  const [nearest] = misfits.sort((a, b) => a.mismatches.length - b.mismatches.length);
  if (!nearest) return undefined;
  const lines = nearest.mismatches.flatMap((mismatch) => describe(mismatch, nearest.stored, today));
  return [
    `This request is recorded in ${run.session.shown(nearest.file)}, but something else that decides the answer differs:`,
    ...lines.map((line) => `  ${line}`),
  ];
}
