import { isCredential } from "../../core/credentials.js";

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

/** For a server that nothing is known of. */
export const mayChangeAnswer = (name: string, value: string): boolean =>
  !CANNOT_CHANGE_ANSWER.test(name) && !ANYTHING.test(value) && !isCredential(name, value);
