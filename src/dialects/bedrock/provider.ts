import type { Provider } from "../../core/provider.js";
import { bedrock } from "./index.js";
import { standInsFor, TOKEN } from "./machine.js";
import { equipBedrockClients, hideEndpointFromAiSdk } from "./preload.js";
import { clientsRegion, regionalHost } from "./regions.js";

export const bedrockProvider: Provider = {
  name: "bedrock",
  dialects: [bedrock],
  signs: {
    variables: [TOKEN],
    packages: ["@aws-sdk/client-bedrock-runtime", "bedrock", "boto3", "langchain-aws"],
  },
  urlVariable: "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
  defaultUrl: "https://bedrock-runtime.us-east-1.amazonaws.com",
  hostFor: (_target, headers) => regionalHost(clientsRegion(headers)),
  // The region `no-region-1` has no host, so a diverted call to it is not sent on as it is.
  hosts: /(^|\.)bedrock-runtime(-fips)?\.(?!no-)[\w.-]+\.(amazonaws\.(com|eu)|api\.aws)$/,
  prefix: /^(\/openai\/v1(?=\/))?/,
  apiPath: /\/openai\/v1$/,
  unversioned: /^\/(model|guardrail|async-invoke)\b/,
  keyVariables: [TOKEN],
  placeholders: (env) => (env[TOKEN] ? [TOKEN] : []),
  prepareCall: async (call) => (await import("./live-call.js")).prepareCall(call),
  appVariables: standInsFor,
  preload: equipBedrockClients,
  fetchedAt: /^https:\/\/bedrock-runtime\.[a-z]+(-[a-z]+)+-\d+\.amazonaws\.(com|eu)(?=\/)/,
  hiddenFrom: { package: "@ai-sdk/amazon-bedrock", hide: hideEndpointFromAiSdk },
};
