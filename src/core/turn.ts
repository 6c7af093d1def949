// The transcript: the one model behind `show`, the viewer, rows and harness runs. Nothing in it is circular.

import type { Json, JsonObject } from "./json/values.js";
import type { Entry, HttpEntry, ToolError, ToolRecording } from "./recording.js";

export interface Session {
  name: string;
  /** Every current exchange, causes before effects, including those that are no model turn (embeddings, polls, tools). */
  entries: Entry[];
  /** The files that `session.json` marks obsolete. They are not read. */
  obsolete: string[];
  /** The conversations, in the order in which they began. */
  conversations: Conversation[];
}

/** One line of dialogue from start to end. Where a dialogue forks, each branch is a whole conversation. */
export interface Conversation {
  /** This id is unique in its session. It is the last response's id, where there is one. */
  id: string;
  /** The `conv_…` id, when OpenAI held the history. */
  conversationId?: string;
  /** The caller's tag, in a run's capture. */
  tag?: string;
  /** The items in order. Each is listed once, however often the client sent it again. */
  items: Item[];
  /** The text of each of the user's messages, in order, to drive an app with. */
  userMessages: string[];
  /** There are no turns when items were stored in a `conv_…` and no model was ever asked. */
  turns: Turn[];
  /** The tool calls, in the order in which they were made. */
  toolCalls: ToolCall[];
  /** What the requests pointed at and the session does not hold. */
  unresolved: Unresolved[];
  /**
   * For a branch: how many of its first turns and items an earlier conversation has too.
   * Those are the same objects in both, so a `Set` counts each once.
   */
  branch?: { from: string; turns: number; items: number };
}

export interface Unresolved {
  /** A `previous_response_id`, a `conversation`, an `item_reference`, or the call that a result answers. */
  kind: "response" | "conversation" | "item" | "call";
  id: string;
  /** Index into `turns`. */
  turn?: number;
}

/** One call to a model. A background response is one turn, in its final state. */
export interface Turn {
  /** The dialect's name, such as `responses`, `chat` or `anthropic`. `compact` is `POST /responses/compact`. */
  api: string;
  /** The exchange that asked. Absent for a response that came from elsewhere than a session. */
  entry?: Entry;
  responseId?: string;
  /** The model as the reply names it, or else as the request does. `params.model` is the request's. */
  model?: string;
  /** `instructions`, or a chat request's leading `system` message, which is then not an item. */
  instructions?: string;
  /** The tools in the Responses shape (`{type: "function", name, parameters}`), also for chat. */
  tools: JsonObject[];
  /** The rest of the request under its own names: all but the history, the links to it, instructions and tools. */
  params: JsonObject;
  /** The items that this request added to the conversation. */
  input: Item[];
  /** The items that the model gave. */
  output: Item[];
  usage?: Usage;
  /** What the call is priced by. Without it, the plain counts of `usage` are priced. */
  billing?: Billing;
  /**
   * The status in OpenAI's words: `completed`, `incomplete`, `failed`, `cancelled`, `queued` or `in_progress`. An
   * HTTP error is `failed`.
   */
  status: string;
  /** The provider's own reason for stopping, or why a response is incomplete. */
  finishReason?: string;
  error?: TurnError;
  /** Each further choice of a chat request with `n` is a branch. Only the first has the usage. */
  choice?: number;
  /** The start in ISO 8601. Timings are those of the recording, not of a replay. */
  startedAt?: string;
  durationMs?: number;
  /** For a stream, when its first event arrived. */
  firstEventMs?: number;
}

export interface Usage {
  inputTokens: number;
  outputTokens: number;
  totalTokens: number;
  /** Part of `inputTokens`. */
  cachedTokens: number;
  /** Part of `inputTokens`, where a provider charges more for filling its cache. */
  cacheWriteTokens?: number;
  /** Part of `outputTokens`. */
  reasoningTokens: number;
}

/** Tells genai-prices how to read a reply. It knows more kinds of token than `Usage` does. */
export interface Billing {
  /** The id in genai-prices of the provider whose format the reply has, whoever served it. */
  provider: string;
  /** The API flavour, where the provider has several. */
  flavor?: string;
  /** The folded reply, or just the fields that hold its usage and its `service_tier`. */
  reply: JsonObject;
  /** Further work that the reply's totals leave out. Each is shaped like a reply, and may name a `model` of its own. */
  extras?: JsonObject[];
}

export interface TurnError {
  message: string;
  type?: string;
  code?: string;
  /** The HTTP status, when that was the error. */
  status?: number;
}

interface ItemBase {
  /** The item as it first appeared, in the Responses shape. Chat messages are converted to that shape. */
  raw: JsonObject;
  /** `raw.type`, or `message` where the client left it out. */
  type: string;
  id?: string;
  /** `output` when a turn of this conversation generated it. History that was never captured is `input`. */
  origin: "input" | "output";
  /** Index into `turns` of the turn that brought it. Absent for an item stored in a `conv_…` after the last turn. */
  turn?: number;
}

export type Part =
  | { type: "text"; text: string; annotations?: JsonObject[] }
  | { type: "refusal"; text: string }
  /** `url` may be a `data:` URL. */
  | { type: "image"; url?: string; fileId?: string; detail?: string }
  | { type: "file"; filename?: string; fileId?: string; url?: string; data?: string }
  | { type: "audio"; data?: string; format?: string; transcript?: string }
  | { type: "other"; raw: JsonObject };

export interface MessageItem extends ItemBase {
  kind: "message";
  /** `system`, `developer`, `user` or `assistant`. */
  role: string;
  parts: Part[];
  /** The text and refusal parts, joined. */
  text: string;
}

export interface ReasoningItem extends ItemBase {
  kind: "reasoning";
  /** The reasoning text, or else its summary. Often empty. */
  text: string;
  encrypted: boolean;
}

/** `hosted` is every built-in tool, also those that the app carries out (computer, shell, apply_patch). */
export type ToolKind = "function" | "custom" | "hosted" | "mcp";

export interface CallItem extends ItemBase {
  kind: "call";
  tool: ToolKind;
  /** `call_id`, or else the item's id. Empty when it has neither. */
  callId: string;
  /** For a built-in tool, its type without `_call`, such as `web_search`. */
  name: string;
  /**
   * The arguments as the model wrote them: JSON text, or a custom tool's free text. A built-in tool has its inputs as
   * JSON.
   */
  arguments: string;
}

export interface ResultItem extends ItemBase {
  kind: "result";
  /** The `callId` of its call, even where the client used another id for it. */
  callId: string;
  /** A string, a list of content parts, or a built-in tool's own shape. */
  output: Json;
  parts: Part[];
  text: string;
}

/** A `reference` is an `item_reference` that nothing resolves. `other` is every remaining type, known or not. */
export interface OpaqueItem extends ItemBase {
  kind: "compaction" | "reference" | "other";
}

export type Item = MessageItem | ReasoningItem | CallItem | ResultItem | OpaqueItem;

export type ToolEntry = Entry & { recording: ToolRecording };

/** A call with what came of it. */
export interface ToolCall {
  /** The call's `callId`. */
  id: string;
  tool: ToolKind;
  name: string;
  /** The arguments parsed, or their text when that is not JSON or the tool is a custom one. */
  input: Json;
  /** `pending` when nothing shows a result. */
  status: "ok" | "error" | "pending";
  /** What the model was given, or else what the call's own item or the recorded execution holds. */
  output?: Json;
  error?: ToolError;
  call: CallItem;
  /** A pending call has no result, and nor has one that OpenAI ran, whose item holds its own. */
  result?: ResultItem;
  /** The recording of a wrapped tool: its real output or error, timings, and `file` and `outcome`. */
  execution?: ToolEntry;
}

/** One exchange's part in a conversation, before anything is known of the others. */
export interface Step<Sent = Item> {
  entry?: Entry;
  /** A step has no turn when items were stored in a conversation and no model was asked. */
  turn?: Omit<Turn, "input" | "output">;
  /** Everything that was sent, with whatever history it repeats. */
  input: Sent[];
  output: Sent[];
  previousId?: string;
  /** The stubbed response right before it, where the session does not hold that. */
  missingStubId?: string;
  conversationId?: string;
  opensConversation?: boolean;
}

export interface SessionSteps {
  steps: Map<Entry, Step[]>;
  /** Items that were only seen in listings, and that references may point at. */
  listed: Item[];
}

export type TurnStep = Step & Required<Pick<Step, "turn">>;

/** What one exchange says, in terms that every provider shares. */
export interface TurnReading extends TurnStep {
  /** False for a call that is no part of a conversation, such as an embedding or a poll. */
  isDialogue: boolean;
  /** False when the body is no reply of a model's, such as a proxy's page of HTML. */
  isGenerated: boolean;
  /** Further answers to the same request. */
  otherChoices: Step[];
  setup: Setup;
}

/** How the model was set up, with the defaults filled in where the reply tells them. */
export interface Setup {
  instructions: string[];
  /** Shaped like `Turn.tools`. */
  tools: JsonObject[];
  /** The settings, under the names that the Responses API gives them, whatever the provider calls them. */
  settings: JsonObject;
  /** The request asked for JSON. */
  wantsJson: boolean;
  /** When the provider says that it answered, in milliseconds since 1970. */
  createdAt?: number;
}

export const NO_USAGE: Readonly<Usage> = {
  inputTokens: 0,
  outputTokens: 0,
  totalTokens: 0,
  cachedTokens: 0,
  reasoningTokens: 0,
};

/** For an accepted answer, where the set-up has changed since the provider gave it. */
export const acceptedChanges = ({ entry }: Pick<Turn, "entry">): string[] | undefined =>
  entry?.recording.kind === "http" ? entry.recording.accepted?.changed : undefined;

export const isUserMessage = (item: Item): item is MessageItem & { role: "user" } =>
  item.kind === "message" && item.role === "user";

export const userMessagesIn = (items: Item[]): string[] =>
  items.filter(isUserMessage).map(({ text }) => text);

/** Many apps send their instructions as messages, which then have one of these roles. */
export const isInstructionRole = (role: unknown): boolean => role === "system" || role === "developer";

export const isUnfinished = (status: Json | undefined): boolean =>
  status === "queued" || status === "in_progress";

/** Returns a reading's steps, with the timings of the entry that asked and of the one that got the final answer. */
export function timedSteps(reading: TurnReading, entry: HttpEntry, { recording: last }: HttpEntry): Step[] {
  const { recordedAt, durationMs, response } = entry.recording;
  const untilLast = Date.parse(last.recordedAt) + last.durationMs - Date.parse(recordedAt);
  const timings = {
    entry,
    startedAt: recordedAt,
    durationMs: Math.max(durationMs, untilLast),
    firstEventMs: response.times?.[0],
  };
  const ending = last.brokeOff && { status: "incomplete", finishReason: "broke off" };
  return [reading, ...reading.otherChoices].map(({ turn, input, output, previousId, conversationId }) => ({
    turn: turn && { ...turn, ...timings, ...ending },
    input,
    output,
    previousId,
    conversationId,
  }));
}
