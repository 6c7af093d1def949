// Who is calling a server that nothing is known of.
import { basicUserIn, isCredential, isCredentialName, looksRandom } from "../../core/credentials.js";
import { asObject, canonicalJson, type Json, mapStrings, omit, parseJson } from "../../core/json/values.js";

/** These prove a single request, and so differ each time. */
const OF_ONE_REQUEST = /sig|nonce|[cx]srf|assertion|amz-credential|verifier|^proxy-|^x-respool-/i;
const JWT = /^eyJ[\w-]+\.([\w-]+)\.[\w-]*$/;

/** The part of a credential that stays the same for one caller. A signed request has none that is plain to see. */
function lastingPart(name: string, credential: string): string | undefined {
  if (OF_ONE_REQUEST.test(name)) return undefined;
  if (!/authorization$/i.test(name)) return claimsOf(credential) ?? credential;
  const [, scheme = "", value = ""] =
    /^(?:(Bearer|Basic|Token|Bot|ApiKey|Key)\b *)?(.*)$/is.exec(credential) ?? [];
  if (/^basic$/i.test(scheme)) return Buffer.from(value, "base64").toString();
  return /signature|nonce/i.test(value) ? undefined : (claimsOf(value) ?? value);
}

function claimsOf(token: string): string | undefined {
  const payload = JWT.exec(token)?.[1];
  const claims = payload ? asObject(parseJson(Buffer.from(payload, "base64url").toString())) : undefined;
  return claims && canonicalJson(omit(claims, ["iat", "exp", "nbf", "jti", "nonce", "auth_time", "sid"]));
}

/** Some APIs take their key in the user's place, and then want no password or a fixed one. */
function basicUserOf(pair: string): string | undefined {
  const [, user] = /^([^:]+):./s.exec(pair) ?? [];
  return user !== undefined && (user.includes("@") || !looksRandom(user)) ? user : undefined;
}

/** The credentials among `fields`, which are headers or query parameters, and in the body, by their names. */
export function callerIn(fields: Iterable<[string, unknown]>, body?: Json): Record<string, string> {
  const caller = new Map<string, string>();
  const add = (name: string, value: string): void => {
    const lasting = lastingPart(name, value);
    if (lasting === undefined || caller.has(name)) return;
    caller.set(name, lasting);
    const user = /authorization$/i.test(name) && /^basic\b/i.test(value) && basicUserOf(lasting);
    if (user) caller.set(basicUserIn(name), user);
  };
  for (const [name, value] of fields)
    if (typeof value === "string" && (isCredential(name, value) || /(^|-)(token|auth)$/.test(name)))
      add(name, value);
  mapStrings(body ?? null, (text, field) => {
    if (isCredentialName(field)) add(field, text);
    return text;
  });
  return Object.fromEntries(caller);
}
