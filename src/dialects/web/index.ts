import { saysWhoIsCalling } from "../../core/credentials.js";
import type { Dialect } from "../../core/dialect.js";
import { isOrigin } from "../../core/exchange.js";
import { parsePath } from "../../core/paths.js";
import { cautiously, generic, toolData } from "../generic/index.js";
import { readOtherCall } from "../openai/replies.js";

/** Headers that describe the connection, the client's software or the moment, and those that bring a credential along. */
const CANNOT_CHANGE_ANSWER = new RegExp(
  `^(${[
    "host|connection|keep-alive|te|trailer|transfer-encoding|upgrade|expect|via|forwarded|priority|http2-settings",
    "content-(length|encoding|md5)|accept-encoding|cache-control|pragma|origin|referer|date",
    "(proxy|sec|x-respool|x-forwarded|x-stainless|x-b3|x-datadog|amz-sdk)-.*",
    ".*user-agent|x-goog-api-client|traceparent|tracestate|baggage|b3|sentry-trace|newrelic",
    ".*(request|correlation|trace)-id|.*idempotency-key|.*-(nonce|timestamp|signature|[cx]srf-?token)",
    "x-(amz|ms|goog)-(date|content-sha256)|(.*-)?auth",
  ].join("|")})$`,
);

/** What clients send when they have no preference. */
const ANYTHING = /^\*(\/\*)?$/;

/** The names that OAuth gives to secrets. */
const TOKENS = ["access_token", "refresh_token", "id_token", "client_secret"];

/** An intercepted host that is no model's. Nothing is known of it, so all of a request counts. */
export const web: Dialect = {
  ...generic,
  name: "web",
  claims: ({ upstream }) => isOrigin(upstream),
  keyParts: ({ body }) => body,
  featureHeaders: undefined,
  countedHeader(name, value) {
    if (CANNOT_CHANGE_ANSWER.test(name) || ANYTHING.test(value) || saysWhoIsCalling(name, value))
      return undefined;
    return name === "content-type" ? value.replace(/; *boundary=[^;]*/i, "") : value;
  },
  question: () => "",
  isStateful: () => true,
  credentialPaths: [...TOKENS, "api_key", "apiKey", "password", "assertion", "client_assertion"].map(
    parsePath,
  ),
  replyCredentialPaths: TOKENS.map(parsePath),
  fields: toolData.fields,
  // A field named `model` or `usage` means something else here, so only a failure is read.
  readTurn: ({ request, response }) =>
    readOtherCall(
      { request: { ...request, body: undefined }, response },
      response.status < 400 ? {} : generic.fold(response),
    ),
  keptHeaders: [
    ...generic.keptHeaders,
    ...["allow", "content-language", "content-location", "etag", "last-modified", "link"],
    ...["ratelimit*", "x-*page*", "x-*cursor*", "x-total*"],
  ],
  outcome: cautiously({ mayBePage: true }),
  recordsRedirects: true,
  outlivesClient: undefined,
  answeredOn: undefined,
};
