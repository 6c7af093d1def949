// An MCP request and its reply as a tool's execution, and back. Ids and progress tokens are no part of one.

import { type Spelling, spelled, spellingOf } from "../../core/json/spelling.js";
import {
  asNumber,
  asObject,
  asObjects,
  asString,
  type Json,
  type JsonObject,
  omit,
} from "../../core/json/values.js";
import { endsWithQuestions, isQuestion } from "../../core/questions.js";
import type { Remote, ToolError, ToolRecording, ToolResult } from "../../core/recording.js";
import {
  INTERNAL_ERROR,
  isHandshake,
  isProgress,
  type Message,
  metaOf,
  PROBE,
  paramsOf,
  writeMessage,
} from "./messages.js";
import type { Question } from "./questions.js";
import { forSubscription, isAcknowledgement, isSubscription } from "./subscriptions.js";

const PROTOCOL = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES = "io.modelcontextprotocol/clientCapabilities";

/** Labels for progress, traces and logs. Anything else in `_meta`, such as a tenant, may change the answer. */
const LABELS = [
  "progressToken",
  "traceparent",
  "tracestate",
  "baggage",
  "io.modelcontextprotocol/clientInfo",
  "claudecode/toolUseId",
  "x-codex-turn-metadata",
];

/** In the newer generation, every request names its version. */
export const isSessionless = (request: Message): boolean => metaOf(request)[PROTOCOL] !== undefined;

const callsTool = (request: Message): boolean => request.method === "tools/call";

/** `handshake` opened the request's session. What the client said there shapes every answer, and so does all in `around`. */
export function executionOf(
  server: string,
  request: Message,
  handshake: Message | undefined,
  around: JsonObject = {},
): { name: string; input: Json; remote: Remote } {
  const [meta, opening] = [metaOf(request), handshake ? paramsOf(handshake) : {}];
  const counted = omit(meta, [...LABELS, PROTOCOL, CAPABILITIES]);
  const context = {
    protocol: meta[PROTOCOL] ?? opening.protocolVersion,
    capabilities: meta[CAPABILITIES] ?? opening.capabilities,
    ...around,
    ...(Object.keys(counted).length > 0 && { _meta: counted }),
  };
  const params = omit(paramsOf(request), ["_meta"]);
  const { name, arguments: input = {}, ...rest } = params;
  if (callsTool(request) && name && typeof name === "string")
    return { name, input, remote: { server, context: { ...rest, ...context } } };
  const { method } = request;
  return {
    name: method,
    input: isHandshake(request) ? omit(params, ["protocolVersion", "capabilities", "clientInfo"]) : params,
    remote: { server, method, context },
  };
}

function keptOf(notification: Message): JsonObject {
  const { method, body } = notification;
  const params = omit(paramsOf(notification), ["progressToken"]);
  return {
    method,
    params: isAcknowledgement(notification) ? forSubscription(params, undefined) : body.params && params,
  };
}

/** A round that ends with questions has no response, and nor has a subscription. */
export function resultOf(
  response: Message | undefined,
  notifications: Message[],
  questions: Question[],
): ToolResult & { text?: string } {
  const kept = [...notifications.map(keptOf), ...questions];
  const before = kept.length > 0 ? { notifications: kept } : {};
  if (!response) return before;
  const { body, text } = response;
  const error = asObject(body.error);
  if (!error) {
    const spelling = spellingOf(body.result, text, "result");
    const written = spelling && `{"output":${spelled(body.result ?? null, spelling)}}`;
    return { output: body.result, text: written, ...before };
  }
  return { error: { ...error, message: asString(error.message) ?? "" }, ...before };
}

export function notificationsFor(request: Message, { notifications = [] }: ToolResult): Message[] {
  const { progressToken } = metaOf(request);
  return asObjects(notifications).flatMap((sent) => {
    if (isQuestion(sent)) return [];
    if (isAcknowledgement(sent))
      return writeMessage({ ...sent, params: forSubscription(asObject(sent.params) ?? {}, request.id) });
    if (!isProgress(sent)) return writeMessage(sent);
    if (progressToken === undefined) return [];
    return writeMessage({ ...sent, params: { ...asObject(sent.params), progressToken } });
  });
}

/** A client in another language may put the result in a prompt, where `20.0` is not `20`. */
export function responseFor(
  request: Message,
  { output = {}, error, spelling }: ToolResult & { spelling?: Spelling },
): Message | undefined {
  if (isSubscription(request) && !error) return undefined;
  const { id } = request;
  const response = writeMessage(
    error ? { id, error: { code: INTERNAL_ERROR, ...error } } : { id, result: output },
  );
  if (error || !spelling) return response;
  return {
    ...response,
    text: `{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":${spelled(output, spelling)}}`,
  };
}

/** False for the rest of a session with a server, such as a listing, and for a call that was sent back for input. */
export const ranTool = ({ remote, output, notifications }: ToolRecording): boolean =>
  !remote ||
  (remote.method === undefined &&
    asObject(output)?.resultType !== "input_required" &&
    !endsWithQuestions({ notifications }));

export type Execution = ToolResult & Pick<ToolRecording, "remote">;

/** The SDKs' codes for a closed connection and a timeout. */
const OUTAGES = [-32000, -32001];

/** Whether the error's code tells of an outage. An internal error counts only where no tool has run. */
export function isServerOutage({ remote, error }: Execution): boolean {
  const code = asNumber(error?.code) ?? 0;
  if (code === INTERNAL_ERROR) return remote?.method !== undefined;
  // Older servers turn the probe away with any code at all.
  return remote !== undefined && remote.method !== PROBE && OUTAGES.includes(code);
}

/** An MCP tool reports its failure as a result. */
export function failureOf({ remote, output, error }: Execution): ToolError | undefined {
  const result = asObject(output);
  if (error || !remote || result?.isError !== true) return error;
  const texts = asObjects(result.content).flatMap(({ text }) => asString(text) ?? []);
  return { message: texts.join("\n") || "The MCP tool failed." };
}
