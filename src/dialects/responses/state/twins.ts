import { asString } from "../../../core/json/values.js";
import { fileName, parseFileName } from "../../../store/names.js";
import type { Archive, Found } from "./archive.js";
import type { ConversationState } from "./ledger.js";

const isUntouched = (state: ConversationState | undefined): state is ConversationState =>
  state?.created === true && state.diverged && state.steps.length === 1;

/** The state of a recorded conversation, also when the run has not come to its creation yet. */
function stateOf({ ledger }: Archive, id: string, { recording, file }: Found): ConversationState | undefined {
  if (ledger.conversations.has(id)) return ledger.conversations.get(id);
  const { request, response, conversation: marks } = recording;
  ledger.note({ request, response: () => response, marks, take: { file }, how: "replayed" });
  const state = ledger.conversations.get(id);
  if (state) state.isEarly = true;
  return state;
}

/** The conversations that other takes of the same request created, while all hold only what they began with. */
export function twinsOf(archive: Archive, id: string): string[] {
  const own = archive.ledger.conversations.get(id);
  const stem = isUntouched(own) && parseFileName(own.steps[0]?.file ?? "")?.stem;
  if (!stem) return [];
  const twins: string[] = [];
  for (let take = 1; ; take++) {
    const creation = archive.read(fileName(stem, take));
    if (!creation) return twins;
    const twin = asString(creation.reply.id);
    if (twin && twin !== id && isUntouched(stateOf(archive, twin, creation))) twins.push(twin);
  }
}
