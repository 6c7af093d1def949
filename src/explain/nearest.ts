import { asObject } from "../core/json/values.js";
import type { Recording } from "../core/recording.js";
import { ownTurn } from "../core/system/pause.js";
import { identifyStored } from "../dialects/identify-stored.js";
import { dialectOf } from "../dialects/index.js";
import { changedWeight, type Difference, differences } from "../matching/diff.js";
import type { Identity } from "../matching/identity.js";
import { weightOf } from "../matching/likeness.js";
import { ignoresStream, type Rules } from "../matching/rules.js";
import type { PersonalData } from "../redaction/personal-data/index.js";
import type { Call } from "../runs/call.js";
import { hiderOf } from "../runs/extracted-traffic.js";
import type { Run } from "../runs/run.js";
import type { SessionIndex } from "../store/catalog/session-index.js";
import { slugOf, takeOf } from "../store/names.js";

export interface Nearest {
  file: string;
  recording: Recording;
  /** For a pinned recording, this is a guess from its input. */
  identity: Identity;
  /** The call, as it was compared with this recording. */
  wanted: Identity;
  inScope: Difference[];
  inBody: Difference[];
}

interface Found {
  nearest?: Nearest;
  /** False when every recording of the same question is in the call's own style, which spares a key for each other one. */
  mayBeInOtherStyle: boolean;
}

const MAX_DIFFERENCES = 500;
// Added to the share of the two bodies that differs, which is at most 1.
const OTHER_ROUTE = 10;
const OTHER_BODY = 0.01;
const OTHER_SCOPE = 0.001;
/** A recording that this run has replayed is less likely to be the one that was meant. */
const ALREADY_USED = 1.5;
/** When an unused recording of the same question is this near, those of other questions are not compared. */
const CLOSE_ENOUGH = 0.05;

function compareBodies(recorded: Identity, wanted: Identity): { inBody: Difference[]; distance: number } {
  const inBody: Difference[] = [];
  let changed = 0;
  for (const difference of differences(recorded.keyed, wanted.keyed)) {
    if (inBody.length < MAX_DIFFERENCES) inBody.push(difference);
    changed += changedWeight(difference);
  }
  const whole = weightOf(recorded.keyed) + weightOf(wanted.keyed) + 1;
  return { inBody, distance: inBody.length > 0 ? OTHER_BODY + changed / whole : 0 };
}

/** A reply has no part in a key, and is often most of what there is to redact. */
const withoutReply = (recording: Recording): Recording =>
  recording.kind === "http" ? { ...recording, response: { ...recording.response, body: [] } } : recording;

/** An inferred recording answers for any MCP server and any client, so only its name, version and input can differ. */
function asCalled(inferred: Identity, { scope, keyed }: Identity): Identity {
  return {
    ...inferred,
    scope: { ...inferred.scope, inferred: undefined, server: scope.server },
    keyed: scope.server === undefined ? inferred.keyed : { ...asObject(keyed), input: inferred.keyed },
  };
}

/** Where the call style does not count, it is no difference, unless it is the only one. */
async function inNearestStyle(recording: Recording, wanted: Identity, rules: Rules): Promise<Identity> {
  let nearest = await identifyStored(recording, rules);
  if (recording.kind === "tool" && recording.inferred) return asCalled(nearest, wanted);
  if (recording.kind !== "http" || !ignoresStream(rules)) return nearest;
  const countOf = ({ scope, keyed }: Identity): number =>
    [...differences(scope, wanted.scope), ...differences(keyed, wanted.keyed)].length;
  const { writer } = dialectOf(recording.request);
  for (const request of writer?.accepts(recording.request) ? writer.styles(recording.request) : []) {
    const styled = await identifyStored({ ...recording, request }, rules);
    const count = countOf(styled);
    if (count > 0 && count < countOf(nearest)) nearest = styled;
  }
  return nearest;
}

/** An extracted recording has stand-ins for the app's own addresses and numbers, and those are no difference. */
function withSameStandIns(
  identity: Identity,
  wanted: Identity,
  hider: PersonalData | undefined,
): Pick<Nearest, "identity" | "wanted"> {
  if (!hider) return { identity, wanted };
  const hide = hider.asIn(identity.keyed);
  const hidden = (side: Identity): Identity => ({ ...side, keyed: side.keyed && hide(side.keyed) });
  return { identity: hidden(identity), wanted: hidden(wanted) };
}

/** The session's recording that is most like the request. It explains a miss and is never served. */
export async function findNearest(run: Run, call: Call, index: SessionIndex): Promise<Found> {
  const { stem: wantedStem, keyed } = call.identity;
  const hider = await hiderOf(run);
  let best: (Nearest & { score: number }) | undefined;
  const stems = await index.shortlist({ stem: wantedStem, label: call.label, content: keyed });
  // Compared as this run sees it, whatever presets it was recorded with.
  const rules = { presets: [], ...run.rules };
  let isClose = false;
  let inOwnStyle = 0;
  const asksTheSame = (stem: string): boolean => slugOf(stem) === slugOf(wantedStem);
  for (const stem of stems.sort((a, b) => Number(asksTheSame(b)) - Number(asksTheSame(a)))) {
    if (isClose && !asksTheSame(stem)) break;
    if (best) await ownTurn();
    const files = index.filesOf(stem);
    const unused = files.find((file) => takeOf(file) >= run.takes.upcoming(stem));
    const file = unused ?? files[0] ?? "";
    const stored = run.session.readIfSound(file);
    // Redacted as the request was, or a value could differ from its own placeholder.
    const recording = stored && run.scrubber.stored(withoutReply(stored));
    if (!stored || recording?.kind !== call.kind) continue;
    // A callback that cannot handle an old recording must not hide the miss.
    const styled = await inNearestStyle(recording, call.identity, rules).catch(() => undefined);
    if (!styled) continue;
    const { identity, wanted } = withSameStandIns(styled, call.identity, hider);
    const inScope = [...differences(identity.scope, wanted.scope)].slice(0, MAX_DIFFERENCES);
    const { inBody, distance } = compareBodies(identity, wanted);
    // Each part counts, so that an MCP tool's call is nearer to another tool's than to the handshake.
    const inRoute = inScope.filter(({ path }) => ["method", "path", "tool"].includes(path));
    const score =
      (distance + inScope.length * OTHER_SCOPE) * (unused ? 1 : ALREADY_USED) + inRoute.length * OTHER_ROUTE;
    isClose ||= asksTheSame(stem) && unused !== undefined && score < CLOSE_ENOUGH;
    const isStyledAlike = inScope.length === 0 && !inBody.some(({ path }) => path.startsWith("stream"));
    if (asksTheSame(stem) && isStyledAlike) inOwnStyle++;
    if (!best || score < best.score)
      best = { file, recording: stored, identity, wanted, inScope, inBody, score };
  }
  // A `key` may hide the style, and another machine's secret may have changed the question.
  const isSure = !rules.key && inOwnStyle > 0 && inOwnStyle === index.countWithSlug(slugOf(wantedStem));
  return { nearest: best, mayBeInOtherStyle: !isSure };
}
