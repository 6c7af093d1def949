import { asObject, isObject, type Json, type JsonObject, omit } from "../core/json.js";
import { parsePath, updateAt } from "../core/paths.js";

const TOOLS = ["tools[*]", "input[*].tools[*]", "session.tools[*]"].map(parsePath);
const DOMAIN_SECRETS = "network_policy.domain_secrets[*].value";
const IN_BODY = ["api_key", DOMAIN_SECRETS].map(parsePath);
const IN_TOOL = [
  "authorization",
  "headers.*",
  `container.${DOMAIN_SECRETS}`,
  `environment.${DOMAIN_SECRETS}`,
].map(parsePath);

function updateTools(body: Json, update: (tool: JsonObject) => Json): Json {
  return TOOLS.reduce(
    (value, path) => updateAt(value, path, (tool) => (isObject(tool) ? update(tool) : tool)),
    body,
  );
}

/** Replaces the request fields that are credentials by their place. */
export function replaceCredentials(body: Json, replace: (value: string, name: string) => string): Json {
  const update = (value: Json, name: string): Json =>
    typeof value === "string" ? replace(value, name) : value;
  const within = (holder: Json, paths: string[][]): Json =>
    paths.reduce((value, path) => updateAt(value, path, update), holder);
  return updateTools(within(body, IN_BODY), (tool) => within(tool, IN_TOOL));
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
