// A refresh gives a conversation's first turn a new answer, so its later turns get new keys. A pool marks nothing as
// obsolete, and there the accepted turns that followed the old answer stay behind, where no replay reaches them.
import { groupBy } from "../core/collections.js";
import { canonicalJson } from "../core/json/values.js";
import { type HttpRecording, httpRecordingOf } from "../core/recording.js";
import { type Conversation, type Item, type Turn, userMessagesIn } from "../core/turn.js";
import { toolData } from "../dialects/generic/index.js";
import { withoutNumbers } from "../matching/placeholders.js";
import { rewriteJson } from "../matching/rewrite.js";
import { substitution } from "../matching/variables.js";
import { isInstruction, readRequest, setupOf } from "../transcript/comparison/setup.js";

const isUsers = (item: Item): boolean => item.kind === "message" && item.role === "user";
const isHistory = (item: Item): boolean => !isUsers(item) && !isInstruction(item);

/** The first question of a conversation, as asked with the set-up of `recording`. The values of variables do not count. */
function openingUnder(recording: HttpRecording, first: Turn): string {
  const end = first.input.findIndex(isHistory);
  const asked = userMessagesIn(first.input.slice(0, end === -1 ? undefined : end));
  const names = [recording, httpRecordingOf(first.entry)]
    .flatMap((one) => Object.entries(one?.variables ?? {}))
    .flatMap(([name, values]) => values.map((value) => [value, `<${name}>`] as const));
  const opening = { asked, setup: setupOf(readRequest(recording.request)) };
  return canonicalJson(withoutNumbers(rewriteJson(opening, substitution(new Map(names), toolData))));
}

/** The files of the accepted turns whose conversation the model has since begun anew, under the very same set-up. */
export function strandedTurns(conversations: readonly Conversation[]): Set<string> {
  const turns = conversations.flatMap(({ turns }) =>
    turns.flatMap((turn) => {
      const [recording, first = turn] = [httpRecordingOf(turn.entry), turns[0]];
      const isOpening = turn === first && !turn.input.some(isHistory);
      return recording ? { file: turn.entry?.file ?? "", recording, first, isOpening } : [];
    }),
  );
  const accepted = turns.filter(({ recording, isOpening }) => recording.accepted && !isOpening);
  if (accepted.length === 0) return new Set();
  const openings = groupBy(
    turns.filter(({ isOpening }) => isOpening),
    ({ recording, first }) => openingUnder(recording, first),
  );
  const stranded = accepted.filter(({ recording, first }) => {
    const todays = openings.get(openingUnder(recording, first)) ?? [];
    const isRenewed = (opening: (typeof turns)[number]): boolean =>
      opening.first !== first &&
      !opening.recording.accepted &&
      Date.parse(opening.recording.recordedAt) > Date.parse(recording.recordedAt);
    return todays.length > 0 && todays.every(isRenewed);
  });
  return new Set(stranded.map(({ file }) => file));
}
