// What a session did, less all that differs between two recordings of the same thing: ids, times and variables.
import { routeLabel } from "../../core/http/exchange.js";
import type { JsonObject } from "../../core/json/values.js";
import { type Entry, type HttpRecording, httpRecordingOf, isJudges } from "../../core/recording.js";
import { type Conversation, userMessagesIn } from "../../core/turn.js";
import { identifyStored } from "../../dialects/identify-stored.js";
import { readTurn } from "../../dialects/index.js";
import { withoutNumbers } from "../../matching/placeholders.js";
import type { Rules } from "../../matching/rules.js";
import { personalDataOf } from "../../redaction/personal-data/index.js";
import { answerIdOf } from "../../runs/ending/accepted-originals.js";
import type { Answer, ChosenCall } from "../../transcript/comparison/answer.js";
import { exactAnswerOf, withExactIntegers } from "../../transcript/comparison/exact-integers.js";
import { readRequest, setupOf } from "../../transcript/comparison/setup.js";
import { otherEntries, sessionOf } from "../../transcript/session.js";
import { VariableLabels } from "./variable-labels.js";

export interface PlainTurn {
  /** Its place in the conversation, counting from 1. */
  number: number;
  setup: JsonObject;
  /** The host that answered, where the recording tells. */
  host?: string;
  answer: Answer;
  /** Two turns that share this hold the same bytes from the provider, as an accepted one and its original do. */
  answerId: string;
  /** The labels of the values that the conversation has held so far. */
  labels: string[];
  file?: string;
}

/** What the user said, and the turns that followed until the user spoke again. */
export interface Round {
  asked: string;
  turns: PlainTurn[];
}

export interface Dialogue {
  rounds: Round[];
  /** The provider's id for the last reply. It stays the same when a recording is moved, rekeyed or accepted. */
  replyId?: string;
}

export interface Behaviour {
  dialogues: Dialogue[];
  /** The tools and routes that the app called outside any conversation. */
  otherCalls: ChosenCall[];
  /** It comes from a capture or a trace, in which stand-ins may have replaced personal data. */
  hasStandIns: boolean;
}

/** Reads the set-up from what counts in the key, so that a trace's id or a masked text is no edit. */
async function countedSetup(
  recording: HttpRecording,
  labels: VariableLabels,
  rules: Rules,
): Promise<JsonObject> {
  const request = { ...recording.request, body: labels.inBody(recording) };
  const { keyed } = await identifyStored({ ...recording, request }, { ...rules, key: undefined });
  const body = withExactIntegers(keyed, request.exactIntegers);
  return withoutNumbers({ ...setupOf(readRequest({ ...request, body })), upstream: request.upstream });
}

async function dialogueOf({ turns }: Conversation, rules: Rules): Promise<Dialogue> {
  const labels = new VariableLabels(rules);
  const rounds: Round[] = [];
  for (const [index, turn] of turns.entries()) {
    const recording = httpRecordingOf(turn.entry);
    if (!recording) continue;
    const { previousId, conversationId, setup } = readTurn(recording);
    labels.learn(recording, Boolean(previousId ?? conversationId));
    const said = userMessagesIn(turn.input);
    if (said.length > 0 || rounds.length === 0)
      rounds.push({ asked: labels.inData(said.join("\n")), turns: [] });
    rounds.at(-1)?.turns.push({
      number: index + 1,
      setup: await countedSetup(recording, labels, rules),
      host: recording.evidence?.host,
      answer: labels.inData(exactAnswerOf([turn], setup, recording)),
      answerId: `${answerIdOf(recording)}.${turn.choice ?? 0}`,
      labels: labels.all,
      file: turn.entry?.file,
    });
  }
  return { rounds, replyId: turns.at(-1)?.responseId };
}

const ID_IN_PATH = /(?<=\/)(?=[\w-]*\d)[\w-]{8,}/g;

/** A route counts once and without its body, since polls and uploads differ from run to run. */
function otherCallsOf(entries: Entry[], rules: Rules): ChosenCall[] {
  const routes = new Set<string>();
  const calls: ChosenCall[] = [];
  for (const { recording } of entries) {
    if (recording.kind === "http") routes.add(routeLabel(recording.request).replace(ID_IN_PATH, "…"));
    else {
      const labels = new VariableLabels(rules);
      labels.learn(recording);
      calls.push({ name: recording.toolName, arguments: labels.inData(recording.input ?? null) });
    }
  }
  return [...calls, ...[...routes].map((name) => ({ name }))];
}

export async function behaviourOf(entries: Entry[], rules: Rules): Promise<Behaviour> {
  const own = entries.filter((entry) => !isJudges(entry));
  const session = sessionOf("", own);
  const dialogues: Dialogue[] = [];
  for (const conversation of session.conversations)
    if (conversation.turns.length > 0) dialogues.push(await dialogueOf(conversation, rules));
  const hasStandIns = own.some((entry) => entry.recording.extracted || httpRecordingOf(entry)?.traced);
  return { dialogues, otherCalls: otherCallsOf(otherEntries(session), rules), hasStandIns };
}

/**
 * A capture or a trace has stand-ins even for the addresses in the app's own prompt, and what is recorded later has the
 * real ones. This gives both sides the stand-ins that either holds.
 */
export async function withSameStandIns<Side extends Behaviour>(
  ...sides: [Side, Side]
): Promise<[Side, Side]> {
  if (!sides.some(({ hasStandIns }) => hasStandIns)) return sides;
  return (await personalDataOf({ personalData: "hide" })).asIn(sides)(sides);
}
