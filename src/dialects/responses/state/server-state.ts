import type { RecordedRequest, RecordedResponse } from "../../../core/exchange.js";
import { asString } from "../../../core/json.js";
import { digest } from "../../../matching/identity.js";
import type { Take } from "../../../pipeline/takes.js";
import type { HttpRecording } from "../../../store/format.js";
import { foldReply } from "../../fold.js";
import {
  CONVERSATIONS,
  conversationOf,
  conversationRoute,
  createsResponse,
  responseRoute,
} from "../routes.js";
import { FileIds } from "./file-ids.js";

export const createsConversation = ({ method, path }: RecordedRequest): boolean =>
  method === "POST" && path === CONVERSATIONS;

export const editsItems = ({ method, path }: RecordedRequest): boolean =>
  method !== "GET" && conversationRoute(path)?.items === true;

export const changesConversation = (request: RecordedRequest): boolean =>
  createsConversation(request) ||
  editsItems(request) ||
  (createsResponse(request) && conversationOf(request) !== undefined);

/** Stored, not worked out on replay, so that `rekey` and new redactions leave later turns' keys alone. */
export function conversationMarks(
  request: RecordedRequest,
  response: RecordedResponse,
  stem: string,
  held: string | undefined,
): HttpRecording["conversation"] {
  const added =
    response.status < 300 && changesConversation(request) ? digest(stem + response.body.join("")) : undefined;
  return held || added ? { held, added } : undefined;
}

export interface ConversationState {
  held: string;
  /** This run's exchanges that changed it, in order. */
  steps: Take[];
  /** Whether the first step created it. */
  created: boolean;
  /** Some step did not reach the upstream's copy in this run, so that copy cannot be trusted. */
  diverged: boolean;
}

const NOTHING_YET = "nothing";

export const heldAfter = (held: string | undefined, added: string): string =>
  digest((held ?? NOTHING_YET) + added);

/** What OpenAI's store would hold by now, had this run been live. */
export class ServerState {
  readonly startedAt = Date.now();
  /** The ids in the files that this run has used, as of its last look. */
  readonly used = new FileIds();
  readonly conversations = new Map<string, ConversationState>();
  readonly deleted = new Set<string>();
  /** Unfinished responses that a poll has been told about already. */
  readonly polled = new Set<string>();

  /** The part of the key that stands for the conversation's items, where the answer depends on them. */
  heldFor(request: RecordedRequest): string | undefined {
    const id = conversationOf(request);
    const route = conversationRoute(request.path);
    if (id === undefined || (route && !(route.items && request.method === "GET"))) return undefined;
    return this.conversations.get(id)?.held ?? NOTHING_YET;
  }

  note(
    request: RecordedRequest,
    response: () => RecordedResponse,
    { conversation }: Pick<HttpRecording, "conversation">,
    take: Take,
    how: "recorded" | "replayed" | "resent",
  ): void {
    if (request.method === "DELETE" && !editsItems(request)) {
      const id = (responseRoute(request.path) ?? conversationRoute(request.path))?.id;
      if (id) this.deleted.add(id);
    }
    if (!conversation?.added) return;
    const created = createsConversation(request);
    const id = created ? asString(foldReply(response())?.id) : conversationOf(request);
    if (id === undefined) return;
    const state = (!created && this.conversations.get(id)) || {
      held: NOTHING_YET,
      steps: [],
      created,
      diverged: false,
    };
    state.held = heldAfter(state.held, conversation.added);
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
