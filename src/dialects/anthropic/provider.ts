import type { Provider } from "../../core/provider.js";
import { anthropic } from "./index.js";

export const ANTHROPIC_URL = "https://api.anthropic.com";
/** The API refuses a request that names no version. */
export const VERSION_HEADER = { "anthropic-version": "2023-06-01" };

const KEY = "ANTHROPIC_API_KEY";
const TOKEN = "ANTHROPIC_AUTH_TOKEN";

export const anthropicProvider: Provider = {
  name: "anthropic",
  dialects: [anthropic],
  urlVariable: "ANTHROPIC_BASE_URL",
  defaultUrl: ANTHROPIC_URL,
  hosts: /^api\.anthropic\.com$/,
  // The official SDKs append /v1/messages, and the AI SDK only /messages.
  prefix: /^(\/v1(?=\/))?/,
  apiPath: /\/v1$/,
  keyVariables: [KEY],
  placeholders: (env) => (env[TOKEN] ? [TOKEN, KEY].filter((name) => env[name]) : [KEY]),
  keyHeaders: (key, route) => (anthropic.claims(route) ? { "x-api-key": key, ...VERSION_HEADER } : undefined),
};
