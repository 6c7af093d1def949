import type { Provider } from "../../core/provider.js";
import { anthropic } from "./index.js";

const KEY = "ANTHROPIC_API_KEY";
const TOKEN = "ANTHROPIC_AUTH_TOKEN";

export const anthropicProvider: Provider = {
  name: "anthropic",
  dialects: [anthropic],
  urlVariable: "ANTHROPIC_BASE_URL",
  defaultUrl: "https://api.anthropic.com",
  hosts: /^api\.anthropic\.com$/,
  // The official SDKs append /v1/messages, and the AI SDK only /messages.
  prefix: /^(\/v1(?=\/))?/,
  apiPath: /\/v1$/,
  keyVariables: [KEY],
  placeholders: (env) => (env[TOKEN] ? [TOKEN, KEY].filter((name) => env[name]) : [KEY]),
  headersFor: (key, route): Record<string, string> =>
    anthropic.claims(route)
      ? { "x-api-key": key, "anthropic-version": "2023-06-01" }
      : { authorization: `Bearer ${key}` },
};
