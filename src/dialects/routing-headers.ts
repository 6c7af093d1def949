// A gateway may pick a model or a provider by any header, so a header counts unless it is known not to.
import { recentMap } from "../core/collections.js";
import { type Certainty, certaintyOf } from "../core/credentials.js";
import { mayChangeAnswer } from "./web/headers.js";

/** Headers in which a model's client describes itself, its account or its wire format, or labels a call for logs. */
const OF_THE_CLIENT = new RegExp(
  `^(${[
    "accept(-.*)?|content-type|dnt|range|prefer|last-event-id|originator|version|x-app|x-title|http-referer",
    "openai-(organization|project)|chatgpt-account-id|x-goog-(user-project|upload-.*)|anthropic-dangerous-.*",
    "x-(codex|claude|opencode|oai|openai|fern|speakeasy)-.*|x-ms-useragent|helicone-(property|user)-.*",
    ".*(session|conversation|thread|trace|span|timeout|retry|attempt|metadata|sdk|client).*",
  ].join("|")})$`,
);
/** A UUID or a time is new for each call. */
const OF_THE_MOMENT = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|\b1\d{9}(\d{3})?\b|\d\d:\d\d:\d\d/i;
const JSON_FIELD = /"([\w-]+)"\s*:\s*"[^"]*"/g;

/** A credential's header ends in the word that says so. In `x-portkey-provider`, "key" is only a part of a brand. */
const certaintyOfHeader = (name: string): Certainty | undefined =>
  certaintyOf(name) === "sure" ? "sure" : certaintyOf(name.slice(name.lastIndexOf("-") + 1));

/** A header such as `x-virtual-key` is "unsure", since it may say who is calling or where the call goes. */
type Role = "routes" | "unsure" | "none";

/** Every call brings much the same names. */
const roles = recentMap<string, Role>(1000);

function judge(name: string): Role {
  if (OF_THE_CLIENT.test(name) || /^sec-|idempotency|signature/.test(name)) return "none";
  const certainty = certaintyOfHeader(name);
  if (certainty) return certainty === "doubtful" ? "unsure" : "none";
  return mayChangeAnswer(name, "") ? "routes" : "none";
}

export function roleOf(name: string): Role {
  const known = roles.peek(name);
  if (known) return known;
  const role = judge(name);
  roles.set(name, role);
  return role;
}

/** What counts of a header that may route a call. There is nothing when its value only labels the moment. */
export function routingPart(name: string, value: string): string | undefined {
  if (OF_THE_MOMENT.test(value)) return undefined;
  // Betas are a set, and the one that names the transport changes no answer.
  if (name.endsWith("-beta")) {
    const betas = value.split(",").map((beta) => beta.trim());
    return (
      [...new Set(betas.filter((beta) => !/^(responses_websockets|oauth-)/.test(beta)))].sort().join() ||
      undefined
    );
  }
  // A gateway's config may come as JSON, with each machine's own key in it.
  return value.replace(JSON_FIELD, (field, fieldName: string) => (certaintyOf(fieldName) ? "" : field));
}
