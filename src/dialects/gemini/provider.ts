import type { Environment, Provider } from "../../core/provider.js";
import { interactions } from "../interactions/index.js";
import { gemini } from "./index.js";

const KEYS = ["GOOGLE_API_KEY", "GEMINI_API_KEY"];
const AI_SDK_KEY = "GOOGLE_GENERATIVE_AI_API_KEY";

/** Each of these turns Google's clients to Vertex AI. */
export const VERTEX_SWITCHES = ["GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_ENTERPRISE"];

/** For Vertex AI, Python's client forgets the project and the model unless its base URL ends in Google's domain. */
export const GOOGLE_ENDING = "/for.googleapis.com";

const choosesVertex = (env: Environment): boolean =>
  VERTEX_SWITCHES.some((name) => /^(1|true)$/i.test(env[name] ?? ""));

export const geminiProvider: Provider = {
  name: "gemini",
  dialects: [interactions, gemini],
  urlVariable: "GOOGLE_GEMINI_BASE_URL",
  urlEnding: (env) => (choosesVertex(env) ? GOOGLE_ENDING : undefined),
  defaultUrl: "https://generativelanguage.googleapis.com",
  hosts: /^generativelanguage\.googleapis\.com$/,
  prefix: /^(\/upload|\/download)?\/v\d\w*(\/openai)?(?=\/)/,
  apiPath: /\/v\d\w*(\/openai)?$/,
  keyVariables: [...KEYS, AI_SDK_KEY],
  placeholders(env, recorded = []) {
    // The SDKs warn when they find both.
    const given = KEYS.filter((name) => env[name]);
    // A client of Vertex AI that finds a key beside its project says so on the app's standard output.
    const usual = recorded.includes("vertex") && !recorded.includes("gemini") ? [] : ["GEMINI_API_KEY"];
    return [...(given.length > 0 ? given : usual), AI_SDK_KEY];
  },
  keyHeaders: (key, route) => (gemini.claims(route) ? { "x-goog-api-key": key } : undefined),
  // The SDKs send an upload's bytes to the host of their base URL, and drop its path.
  misroutedTarget: (target) => (/^\/upload\/v\d/.test(target) ? target : undefined),
};
