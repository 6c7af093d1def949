import { isCredentialName } from "../../core/credentials.js";
import { parsePath, updateAt } from "../../core/json/paths.js";
import { asObject, asString, isObject, type Json, type JsonObject, omit } from "../../core/json/values.js";
import type { Environment } from "../../core/provider.js";
import { isPlaceholder } from "../../matching/placeholders.js";

const TOOLS = ["tools[*]", "input[*].tools[*]", "session.tools[*]", "agent.tools[*]"];

/** What tells the upstream how to reach an MCP server: the tool itself, or in the Agents API its transport. */
const CONNECTIONS = TOOLS.flatMap((tool) => [tool, `${tool}.transport`]);

const DOMAIN_SECRETS = "network_policy.domain_secrets[*].value";

const IN_TOOLS = [
  ...CONNECTIONS.flatMap((connection) => [`${connection}.authorization`, `${connection}.headers.*`]),
  ...TOOLS.flatMap((tool) => [
    `${tool}.container.${DOMAIN_SECRETS}`,
    `${tool}.environment.${DOMAIN_SECRETS}`,
  ]),
];

export const CREDENTIAL_PATHS = [DOMAIN_SECRETS, ...IN_TOOLS].map(parsePath);

/** Replies repeat a request's tools, and an error on a WebSocket brings its HTTP headers. */
export const REPLY_CREDENTIAL_PATHS = [
  ...["", "response.", "session.", "data[*]."].flatMap((holder) => IN_TOOLS.map((path) => holder + path)),
  "headers.*",
  "error.headers.*",
].map(parsePath);

const TOOL_PATHS = TOOLS.map(parsePath);

function withoutOwnCredentials(connection: Json): Json {
  if (!isObject(connection)) return connection;
  if (connection.transport)
    connection = { ...connection, transport: withoutOwnCredentials(connection.transport) };
  if (connection.authorization === undefined && connection.headers === undefined) return connection;
  const headers = Object.entries(asObject(connection.headers) ?? {}).filter(
    ([name, value]) => !isPlaceholder(asString(value) ?? "") && !isCredentialName(name),
  );
  const rest = omit(connection, ["authorization", "headers"]);
  return headers.length ? { ...rest, headers: Object.fromEntries(headers) } : rest;
}

/** A machine without the token leaves its field out, and must still match. */
export const withoutCredentials = (body: JsonObject): Json =>
  TOOL_PATHS.reduce<Json>(
    (rest, path) => updateAt(rest, path, withoutOwnCredentials),
    omit(body, ["api_key"]),
  );

/** The headers by which OpenAI's SDKs choose the organisation and the project that pay for a call. */
export const accountHeaders = (env: Environment): Record<string, string | undefined> => ({
  "openai-organization": env.OPENAI_ORG_ID || undefined,
  "openai-project": env.OPENAI_PROJECT_ID || undefined,
});
