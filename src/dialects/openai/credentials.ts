import { asObject, isObject, type Json, type JsonObject, omit } from "../../core/json.js";
import { parsePath, updateAt } from "../../core/paths.js";

const TOOLS = ["tools[*]", "input[*].tools[*]", "session.tools[*]"];

const DOMAIN_SECRETS = "network_policy.domain_secrets[*].value";

const IN_TOOL = [
  "authorization",
  "headers.*",
  `container.${DOMAIN_SECRETS}`,
  `environment.${DOMAIN_SECRETS}`,
];

export const CREDENTIAL_PATHS = [
  "api_key",
  DOMAIN_SECRETS,
  ...TOOLS.flatMap((tool) => IN_TOOL.map((field) => `${tool}.${field}`)),
].map(parsePath);

const TOOL_PATHS = TOOLS.map(parsePath);

function updateTools(body: Json, update: (tool: JsonObject) => Json): Json {
  return TOOL_PATHS.reduce(
    (value, path) => updateAt(value, path, (tool) => (isObject(tool) ? update(tool) : tool)),
    body,
  );
}

const CREDENTIAL_HEADER = /auth|key|token|secret|cookie|password|signature/i;

/** A machine without the token leaves its field out, and must still match. */
export const withoutCredentials = (body: JsonObject): Json =>
  updateTools(omit(body, ["api_key"]), (tool) => {
    if (tool.authorization === undefined && tool.headers === undefined) return tool;
    const headers = Object.entries(asObject(tool.headers) ?? {}).filter(
      ([name]) => !CREDENTIAL_HEADER.test(name),
    );
    const rest = omit(tool, ["authorization", "headers"]);
    return headers.length ? { ...rest, headers: Object.fromEntries(headers) } : rest;
  });
