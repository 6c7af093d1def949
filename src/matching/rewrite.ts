import type { Dialect } from "../core/dialect.js";
import { isEventStream, isStream, type RecordedResponse, splitLines } from "../core/http/exchange.js";
import { frameData, withData } from "../core/http/sse.js";
import { replaceSpans, tokensIn } from "../core/json/text.js";
import { type Json, mapStrings, someString } from "../core/json/values.js";
import { gatherText } from "../core/streamed-text.js";
import { isJsonText, locate, locateInValues, type Search, type Span } from "./locate.js";
import type { Match } from "./search.js";

/** One search and replace. Secrets, variables and sanitized values are each one of these. */
export interface Rewriter extends Search {
  /** Called in text order. */
  replace(match: Match): string;
  /** A quick test that is false only when the text holds no match, however it is escaped. */
  mayMatch?: (text: string) => boolean;
  /** Fields of the API's own structure to leave alone. */
  skips?: ReadonlySet<string>;
  /** Also search the keys of objects. */
  inKeys?: boolean;
  /** A last step for JSON in which something was replaced. It gets the JSON as text, and may change a value's type. */
  retype?(json: string): string;
}

export interface WireRewriter extends Rewriter {
  dialect: Dialect;
  /** Like `mayMatch`, for a whole reply, whose events may split a match. */
  mayMatchReply?: (bytes: Buffer) => boolean;
}

function splice(text: string, spans: Span[], rewriter: Rewriter): string {
  return replaceSpans(text, spans, ({ match, depth }) => {
    if (!match) return undefined;
    let replacement = rewriter.replace(match);
    for (let level = 0; level < depth; level++) replacement = JSON.stringify(replacement).slice(1, -1);
    return replacement;
  });
}

/** `field` is the nearest key above the text, if it came from JSON. */
export function rewriteText(text: string, rewriter: Rewriter, field = ""): string {
  if (
    rewriter.dialect?.text.fields.opaque.has(field) ||
    rewriter.skips?.has(field) ||
    rewriter.mayMatch?.(text) === false
  )
    return text;
  return splice(text, locate(text, rewriter, field), rewriter);
}

export function rewriteJson<T extends Json | undefined>(value: T, rewriter: Rewriter): T {
  if (
    value === undefined ||
    (rewriter.mayMatch && !someString(value, rewriter.mayMatch, rewriter.dialect?.text.fields.opaque))
  )
    return value;
  const dataFields = rewriter.skips?.size ? rewriter.dialect?.text.fields.toolArguments : undefined;
  const change = (text: string, field?: string): string => rewriteText(text, rewriter, field);
  const rewritten = mapStrings(value, change, rewriter.inKeys ? change : undefined, dataFields) as T;
  if (!rewriter.retype || rewritten === value) return rewritten;
  const json = JSON.stringify(rewritten);
  const retyped = rewriter.retype(json);
  return retyped === json ? rewritten : JSON.parse(retyped);
}

function rewriteKeys(json: string, rewriter: Rewriter): string {
  return replaceSpans(json, tokensIn(json), ({ kind, value }) => {
    if (kind !== "key") return undefined;
    const name: string = JSON.parse(value);
    const rewritten = rewriteText(name, rewriter);
    return rewritten === name ? undefined : JSON.stringify(rewritten);
  });
}

/** In a reply only strings change, so its structure survives any pattern. */
function rewriteDocument(text: string, rewriter: Rewriter): string {
  if (rewriter.mayMatch?.(text) === false) return text;
  if (!isJsonText(text)) return rewriteText(text, rewriter);
  const rewritten = splice(text, locateInValues(text, rewriter, rewriter.skips), rewriter);
  const whole = rewriter.inKeys ? rewriteKeys(rewritten, rewriter) : rewritten;
  return whole === text ? text : (rewriter.retype?.(whole) ?? whole);
}

function rewriteFrame(frame: string, rewriter: Rewriter): string {
  if (rewriter.mayMatch?.(frame) === false || rewriter.dialect?.text.isMediaFrame?.(frame)) return frame;
  const data = frameData(frame);
  return data ? withData(frame, rewriteDocument(data, rewriter)) : rewriteText(frame, rewriter);
}

/** Returns the same body when there is nothing to replace. */
function rewriteBody(response: RecordedResponse, rewriter: WireRewriter): string[] {
  const { body } = response;
  if (isStream(response)) {
    const rewriteEvent = isEventStream(response) ? rewriteFrame : rewriteDocument;
    const edited = body.map((frame) => rewriteEvent(frame, rewriter));
    return edited.every((frame, index) => frame === body[index]) ? body : edited;
  }
  const before = body.join("");
  const after = rewriteDocument(before, rewriter);
  return after === before ? body : splitLines(after);
}

/** Whether the texts, once joined, hold a match that none holds alone. */
function splitAMatch(texts: string[], rewriter: WireRewriter): boolean {
  const joined = texts.join("");
  if (rewriter.mayMatch?.(joined) === false) return false;
  const valuesIn = (text: string): string[] =>
    locate(text, rewriter).flatMap(({ match }) => match?.value ?? []);
  const whole = valuesIn(joined);
  if (whole.length === 0) return false;
  const apart = texts.map(valuesIn);
  // A list of whole values, one to an event, only seems to run on.
  if (apart.every((values, index) => texts[index]?.startsWith(values[0] ?? "\0"))) return false;
  return whole.join() !== apart.flat().join();
}

/** Returns the same object when there is nothing to replace. */
export function rewriteResponse(response: RecordedResponse, rewriter: WireRewriter): RecordedResponse {
  if (response.encoding) return response;
  const { body, spread } = gatherText(response, rewriter.dialect, (texts) => splitAMatch(texts, rewriter));
  const edited = rewriteBody({ ...response, body }, rewriter);
  return edited === body ? response : { ...response, body: spread(edited) };
}
