import { bodyOf, type RecordedRequest } from "../../core/http/exchange.js";

export const CHAT = "/v1/api/chat";
const GENERATE = "/v1/api/generate";

export const generates = ({ method, path }: RecordedRequest): boolean =>
  method === "POST" && (path === CHAT || path === GENERATE);

/** A call that says nothing only loads or unloads its model. */
export function asksModel(request: RecordedRequest): boolean {
  const { messages, prompt } = bodyOf(request);
  return generates(request) && !(prompt === "" || (Array.isArray(messages) && messages.length === 0));
}

/** These stream their progress, and end with the status `success`. */
export const reportsProgress = ({ path }: RecordedRequest): boolean =>
  /^\/v1\/api\/(pull|push|create)$/.test(path);

/** Unlike other APIs, Ollama's streams unless it is told not to. */
export const isStreamed = (request: RecordedRequest): boolean => bodyOf(request).stream !== false;
