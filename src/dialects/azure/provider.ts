import type { Provider } from "../../core/provider.js";
import { watchAzureClients } from "./preload.js";

const KEY = "AZURE_OPENAI_API_KEY";
const TOKEN = "AZURE_OPENAI_AD_TOKEN";
const DEPLOYMENT = /(?<=\/deployments\/)[^/]+$/;

/** Azure serves OpenAI's API under other paths. */
export const azureProvider: Provider = {
  name: "azure",
  urlVariable: "AZURE_OPENAI_ENDPOINT",
  hosts: /\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)$/,
  prefix: /^(\/openai(\/v1|\/deployments\/[^/?]+)?|\/models|\/anthropic\/v1)(?=\/)/,
  apiPath: /\/(openai(\/v1|\/deployments\/.+)?|models)$/,
  keyVariables: [KEY],
  placeholders(env) {
    if (env[KEY] || env[TOKEN]) return [KEY, TOKEN].filter((name) => env[name]);
    // A client that signs in with Entra ID throws when it finds a key too.
    return env.AZURE_CLIENT_ID || env.AZURE_TENANT_ID ? [] : [KEY];
  },
  keyHeaders: (key, { prefix }) => (prefix ? { "api-key": key } : undefined),
  prefixFor: (prefix, model) => prefix.replace(DEPLOYMENT, encodeURIComponent(model)),
  misroutedTarget(target, headers) {
    const isAzure =
      /^\/v1\/.*[?&]api-version=/.test(target) &&
      (headers["api-key"] ||
        target.startsWith("/v1/deployments/") ||
        /AzureOpenAI/.test(headers["user-agent"] ?? ""));
    return isAzure ? target.replace("/v1", "/openai") : undefined;
  },
  preload: watchAzureClients,
};
