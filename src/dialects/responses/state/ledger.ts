import { digest } from "../../../core/digest.js";
import type { Exchange, RecordedRequest } from "../../../core/http/exchange.js";
import { asString } from "../../../core/json/values.js";
import type { HttpRecording } from "../../../core/recording.js";
import type { Identity } from "../../../matching/identity.js";
import type { Located } from "../../../store/catalog/catalog.js";
import { IdIndex } from "../../../store/catalog/id-index.js";
import { foldResponse } from "../../openai/replies.js";
import type { UsedRecording } from "../../server-state.js";
import {
  changesConversation,
  conversationOf,
  conversationRoute,
  createsConversation,
  editsItems,
  responseRoute,
} from "../routes.js";
/** Stored, not worked out on replay, so that `rekey` and new redactions leave later turns' keys alone. */
export function conversationMarks(
  { request, response }: Exchange,
  { stem, scope }: Identity,
): HttpRecording["conversation"] {
  const held = asString(scope.held);
  const added =
    response.status < 300 && changesConversation(request) ? digest(stem + response.body.join("")) : undefined;
  return held || added ? { held, added } : undefined;
}

export interface ConversationState {
  historyDigest: string;
  /** This run's exchanges that changed it, in order. */
  steps: UsedRecording["take"][];
  /** Whether the first step created it. */
  created: boolean;
  /** Some step did not reach the upstream's copy in this run, so that copy cannot be trusted. */
  diverged: boolean;
  /** It stands in for a twin, and the run has yet to replay its creation. */
  isEarly?: boolean;
}

const NOTHING_YET = "nothing";

export const digestAfter = (before: string | undefined, added: string): string =>
  digest((before ?? NOTHING_YET) + added);

/** What a run has done to OpenAI's store, live or in replay. */
export class Ledger {
  readonly startedAt = Date.now();
  /** The ids in the files that this run has used, as of its last look. */
  readonly used = new IdIndex();
  readonly conversations = new Map<string, ConversationState>();
  /** The stubbed turns, each with its response's id in the place of a file's name. */
  readonly stubbed = new Map<string, Located>();
  readonly deleted = new Set<string>();
  /** Unfinished responses that a poll has been told about already. */
  readonly polled = new Set<string>();

  /** The part of the key that stands for the conversation's items, where the answer depends on them. */
  historyDigest(request: RecordedRequest): string | undefined {
    const id = conversationOf(request);
    const route = conversationRoute(request.path);
    if (id === undefined || (route && !(route.items && request.method === "GET"))) return undefined;
    return this.conversations.get(id)?.historyDigest ?? NOTHING_YET;
  }

  note({ request, response, marks, take, how }: UsedRecording): void {
    if (request.method === "DELETE" && !editsItems(request)) {
      const id = (responseRoute(request.path) ?? conversationRoute(request.path))?.id;
      if (id) this.deleted.add(id);
    }
    if (!marks?.added) return;
    const created = createsConversation(request);
    const id = created ? asString(foldResponse(response())?.id) : conversationOf(request);
    if (id === undefined) return;
    const known = this.conversations.get(id);
    if (created && known?.isEarly) {
      known.isEarly = false;
      return;
    }
    const state = (!created && known) || {
      historyDigest: NOTHING_YET,
      steps: [],
      created,
      diverged: false,
    };
    state.historyDigest = digestAfter(state.historyDigest, marks.added);
    state.steps.push(take);
    state.diverged ||= how !== "recorded";
    this.conversations.set(id, state);
  }

  /** The app is being run again against the same run. */
  startOver(): void {
    if (this.deleted.size > 0) this.deleted.clear();
    if (this.polled.size > 0) this.polled.clear();
  }
}
