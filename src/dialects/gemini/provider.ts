import type { Provider } from "../../core/provider.js";
import { gemini } from "./index.js";

const KEYS = ["GOOGLE_API_KEY", "GEMINI_API_KEY"];
const AI_SDK_KEY = "GOOGLE_GENERATIVE_AI_API_KEY";

export const geminiProvider: Provider = {
  name: "gemini",
  dialects: [gemini],
  urlVariable: "GOOGLE_GEMINI_BASE_URL",
  defaultUrl: "https://generativelanguage.googleapis.com",
  hosts: /^generativelanguage\.googleapis\.com$/,
  prefix: /^(\/upload|\/download)?\/v\d\w*(\/openai)?(?=\/)/,
  apiPath: /\/v\d\w*(\/openai)?$/,
  keyVariables: [...KEYS, AI_SDK_KEY],
  placeholders(env) {
    // The SDKs warn when they find both.
    const given = KEYS.filter((name) => env[name]);
    return [...(given.length > 0 ? given : ["GEMINI_API_KEY"]), AI_SDK_KEY];
  },
  headersFor: (key, route): Record<string, string> =>
    gemini.claims(route) ? { "x-goog-api-key": key } : { authorization: `Bearer ${key}` },
  // The SDKs send an upload's bytes to the host of their base URL, and drop its path.
  misroutedTarget: (target) => (/^\/upload\/v\d/.test(target) ? target : undefined),
};
