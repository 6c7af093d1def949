import { RespoolError } from "../../core/errors.js";
import type { Provider } from "../../core/provider.js";
import { GOOGLE_ENDING, VERTEX_SWITCHES } from "../gemini/provider.js";
import { vertexClaude } from "./claude.js";
import { vertexGemini } from "./gemini.js";
import { claudeRoute, namesProject, regionalHost } from "./routes.js";
import { CREDENTIALS, standInCredentials } from "./sign-in.js";

const API_KEY = /^(AIza|AQ\.)/;

const noProject = (): RespoolError =>
  new RespoolError(
    "bad_path",
    "Nothing was sent: this call to Vertex AI names no model. Under a base URL, Google's Python client does not take the project from its credentials. Set GOOGLE_CLOUD_PROJECT.",
  );

export const vertexProvider: Provider = {
  name: "vertex",
  dialects: [vertexClaude, vertexGemini],
  signs: {
    variables: [...VERTEX_SWITCHES, "ANTHROPIC_VERTEX_PROJECT_ID", "CLOUD_ML_REGION"],
    packages: [
      "@google/genai",
      "@anthropic-ai/vertex-sdk",
      "@ai-sdk/google-vertex",
      "google-genai",
      "google-adk",
      "anthropic[vertex]",
    ],
  },
  urlVariable: "GOOGLE_VERTEX_BASE_URL",
  secondUrl: { variable: "ANTHROPIC_VERTEX_BASE_URL", takes: (target) => claudeRoute(target) !== undefined },
  urlEnding: () => GOOGLE_ENDING,
  defaultUrl: "https://aiplatform.googleapis.com",
  hostFor(path) {
    if (/^(\/v1)?\/?$/.test(path)) throw noProject();
    return regionalHost(path);
  },
  hosts: /^([a-z\d-]+-)?aiplatform(\.[a-z]+\.rep)?\.googleapis\.com$/,
  prefix: /^(\/v\d\w*(%2F[^/]+)?(?=\/))?/,
  apiPath: /\/v\d\w*$/,
  // GOOGLE_API_KEY is mostly Gemini's, so `compare` does not send it here.
  keyVariables: [],
  credentialVariables: [CREDENTIALS],
  placeholders: () => [],
  keyHeaders: (key) => (API_KEY.test(key) ? { "x-goog-api-key": key } : undefined),
  // Python's client takes Gemini's base URL when a variable, and not its caller, chose Vertex AI.
  misroutedAt: "gemini",
  misroutedTarget: (target) => (namesProject(target) || target.startsWith("/v1beta1/") ? target : undefined),
  appVariables: standInCredentials,
  // The same hosts serve Vertex AI's other services, such as pipelines, which are left alone.
  fetchedAt:
    /^https:\/\/([a-z\d-]+-)?aiplatform(\.[a-z]+\.rep)?\.googleapis\.com(?=\/([^?]*\/)?publishers\/)/,
};
