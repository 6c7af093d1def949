// A rebuilt call is stored as a chat request to OpenAI, whoever answered it. This finds the way back to who did.
import type { RecordedRequest } from "../../core/http/exchange.js";
import type { HttpRecording } from "../../core/recording.js";
import { CHAT } from "../chat/writer.js";

/** Where the built-in providers take Chat Completions, by the names that traces give them. */
const CHAT_ROUTES: [name: RegExp, route: Pick<RecordedRequest, "upstream" | "prefix">][] = [
  [/^anthropic(\.messages)?$/i, { upstream: "anthropic" }],
  [/^((gcp\.)?gemini|google(\.generative-ai)?)$/i, { upstream: "gemini", prefix: "/v1beta/openai" }],
  [/^ollama\b/i, { upstream: "ollama" }],
];

/** The recording's request, addressed to the provider that its trace names. An accepted copy has the app's own address. */
export function atOwnProvider({ request, traced, accepted }: HttpRecording): RecordedRequest {
  if (accepted || request.upstream || request.path !== CHAT) return request;
  const [, route] = CHAT_ROUTES.find(([name]) => name.test(traced?.provider ?? "")) ?? [];
  return route ? { ...request, ...route } : request;
}
