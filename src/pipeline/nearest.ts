import { type Difference, differences, distance } from "../matching/diff.js";
import type { Identity } from "../matching/identity.js";
import { identifyStored } from "./identify-stored.js";
import type { Run } from "./run.js";

export interface Nearest {
  file: string;
  identity: Identity;
  /** Then `identity` is a guess from its input. */
  pinned: boolean;
  inScope: Difference[];
  inBody: Difference[];
}

const MAX_DIFFERENCES = 500;
// Another route or tool is nearest only when there is nothing else.
const OTHER_ROUTE = 10 * MAX_DIFFERENCES;
const ALREADY_USED = 0.5;

function firstOf(found: Iterable<Difference>): Difference[] {
  const first: Difference[] = [];
  for (const difference of found) if (first.push(difference) === MAX_DIFFERENCES) break;
  return first;
}

/** The session's recording that is most like the request. It explains a miss and is never served. */
export async function findNearest(run: Run, wanted: Identity, files: string[]): Promise<Nearest | undefined> {
  const used = new Set(run.takes.usedFiles());
  let best: (Nearest & { score: number }) | undefined;
  for (const file of files) {
    const recording = run.session.readIfSound(file);
    if (!recording || (recording.kind === "tool") !== (wanted.scope.tool !== undefined)) continue;
    // A callback that cannot handle an old recording must not hide the miss.
    const identity = await identifyStored(recording, run.rules).catch(() => undefined);
    if (!identity) continue;
    const inScope = firstOf(differences(identity.scope, wanted.scope));
    const inBody = firstOf(differences(identity.keyed, wanted.keyed));
    const otherRoute = inScope.some(({ path }) => ["method", "path", "tool"].includes(path));
    const score =
      distance(inBody) +
      inScope.length / 20 +
      (otherRoute ? OTHER_ROUTE : 0) +
      (used.has(file) ? ALREADY_USED : 0);
    const pinned = recording.kind === "tool" && recording.pinned === true;
    if (!best || score < best.score) best = { file, identity, pinned, inScope, inBody, score };
  }
  return best;
}
