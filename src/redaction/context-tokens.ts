// A reply of Ollama's `/api/generate` has a `context`: the whole dialogue as tokens, which the app sends with its next
// prompt. Tokens cannot be searched, so a dialogue in which anything was hidden is stored with a stand-in for them.

import { getOrInsert, recentMap } from "../core/collections.js";
import { digest } from "../core/digest.js";
import {
  bodyOf,
  type Exchange,
  editDocuments,
  type RecordedRequest,
  type RecordedResponse,
} from "../core/http/exchange.js";
import { asList, canonicalJson, type Json } from "../core/json/values.js";

/** No model has a negative token, so a stand-in begins with one. */
const MARK = -1;
const CONTEXT = /("context":\s*)(\[[-\d,\s]+\])/;

/** Whether a `context` was stored in the place of tokens that spelled a secret. */
export const isHiddenContext = (context: Json | undefined): boolean => asList(context)[0] === MARK;

/** Puts the bare mark in the place of a JSON text's `context`, unless that is a stand-in already. */
export const withMarkedContext = (text: string): string =>
  text.replace(/("context":\s*)\[[\d,\s]+\]/, `$1[${MARK}]`);

/** The stand-ins by their tokens' digest. Like a learned secret, each holds for all later tests. */
const standIns = recentMap<string, number[]>(100_000);

/** The path decides, because a call with a field that Ollama ignores is intercepted as a REST call. */
const generates = ({ path }: RecordedRequest): boolean => path.endsWith("/api/generate");

export function withHiddenContext(request: RecordedRequest, hidesAll: boolean): RecordedRequest {
  const tokens = generates(request) ? asList(bodyOf(request).context) : [];
  if (typeof tokens[0] !== "number" || isHiddenContext(tokens)) return request;
  const context = standIns.get(digest(`${tokens}`)) ?? (hidesAll && [MARK]);
  return context ? { ...request, body: { ...bodyOf(request), context } } : request;
}

/** The reply to write, where `written` is `real` with all else hidden. */
export function replyWithHiddenContext(
  real: Exchange,
  written: Exchange,
  hidesAll: boolean,
): RecordedResponse {
  const { response } = written;
  const list = generates(real.request) && CONTEXT.exec(real.response.body.join(""))?.[2];
  if (!list) return response;
  const tokens = list.replace(/[[\]\s]/g, "");
  const textOf = ({ request, response }: Exchange): string =>
    canonicalJson([request.body ?? null, response.body.join("")]);
  const key = digest(tokens);
  const isStandIn = tokens.startsWith(`${MARK}`);
  if (!isStandIn && !hidesAll && !standIns.has(key) && textOf(real) === textOf(written)) return response;
  // A stand-in tells dialogues apart. It is made from what is written, so nobody can test a guess at a secret with it.
  const create = (): number[] => [MARK, Number.parseInt(digest(textOf(written)).slice(0, 7), 16)];
  const standIn = isStandIn ? tokens : getOrInsert(standIns, key, create);
  return { ...response, body: editDocuments(response, (text) => text.replace(CONTEXT, `$1[${standIn}]`)) };
}
