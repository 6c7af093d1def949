import { digest } from "../core/digest.js";
import { parseText } from "../core/json/text.js";
import { canonicalJson } from "../core/json/values.js";
import type { Item, Part, Step } from "../core/turn.js";
import { bothIdsOf, isAppToolResult, stableContent } from "../dialects/items/facts.js";

/** An item with its fingerprint, which is worked out once. */
export interface FingerprintedItem {
  item: Item;
  fingerprint: string;
}

export const squeezed = (text: string): string => text.replace(/\s+/g, "");

/** Quotes in an answer are left out, because a Python client reprints the JSON in it with its own. */
const textFingerprint = (role: string, text: string): string =>
  digest(`${role}:${squeezed(role === "assistant" ? text.replace(/["']/g, "") : text)}`);

function mediaOf(part: Part): string {
  if (part.type === "image") return part.url ?? part.fileId ?? "";
  if (part.type === "file") return part.data ?? part.fileId ?? part.url ?? "";
  if (part.type === "audio") return part.data ?? "";
  return part.type === "other" ? canonicalJson(part.raw) : "";
}

/** What survives an echo. Ids, statuses, spacing, the split into parts and the order of arguments do not. */
function fingerprintOf(item: Item): string {
  switch (item.kind) {
    case "message":
      return textFingerprint(item.role, item.text + item.parts.map(mediaOf).join(""));
    case "call": {
      if (item.tool === "hosted") return item.type;
      const parsed = parseText(item.arguments || "{}");
      return digest(`call:${item.name}:${parsed === undefined ? item.arguments : canonicalJson(parsed)}`);
    }
    case "result":
      return textFingerprint("result", item.text + item.parts.map(mediaOf).join(""));
    case "reasoning":
      return item.type;
    case "reference":
      return `reference:${item.id}`;
    default:
      return digest(canonicalJson(stableContent(item)));
  }
}

export const fingerprinted = (item: Item): FingerprintedItem => ({ item, fingerprint: fingerprintOf(item) });

/** The ids by which the item may come back.  */
export function idsOf({ item, fingerprint }: FingerprintedItem): string[] {
  if (item.kind === "call") {
    const ids = new Set(bothIdsOf(item));
    return [...ids].flatMap((id) => (id ? [`${item.name}#${id}`] : []));
  }
  const ids = item.id ? [`${item.type}#${item.id}`] : [];
  return item.kind === "compaction" ? [...ids, fingerprint] : ids;
}

/** Whether an id holds eight or more letters and digits in a row that are neither a word nor a number. */
const hasRandomPart = (id: string): boolean =>
  (id.match(/[a-z\d]{8,}/gi) ?? []).some((run) => !/^[A-Z]?[a-z]*\d*$/.test(run));

/** The ids that no other dialogue can hold. Many servers and apps count theirs from `call_0` in each. */
export function uniqueIdsOf(sent: FingerprintedItem): string[] {
  const name = sent.item.kind === "call" ? sent.item.name : sent.item.type;
  return idsOf(sent).filter((id) => hasRandomPart(id.replaceAll(name, "")));
}

export const isBlankAnswer = (item: Item): boolean =>
  item.kind === "message" &&
  item.role === "assistant" &&
  item.parts.every((part) => part.type === "text" && !part.text);

export const couldBeOutput = (item: Item): boolean =>
  item.kind === "message" ? item.role === "assistant" : item.kind !== "result" || item.id !== undefined;

/** The items that clients keep in a history. They swap system messages, and drop reasoning and built-in calls. */
export function isDialogue(item: Item): boolean {
  if (item.kind === "call") return item.tool === "function" || item.tool === "custom";
  if (item.kind === "result") return isAppToolResult(item);
  if (item.kind !== "message") return false;
  return item.role === "user" || (item.role === "assistant" && item.text !== "");
}

/** The other ways in which a reply's text comes back: part by part, or all of its messages as one. */
export function regroupedFingerprints(output: FingerprintedItem[]): string[] {
  const texts = output.flatMap(({ item }) =>
    item.kind === "message" && item.role === "assistant"
      ? item.parts.flatMap((part) => ("text" in part ? [part.text] : []))
      : [],
  );
  return texts.length > 1 ? [...texts, texts.join("")].map((text) => textFingerprint("assistant", text)) : [];
}

export type FingerprintedStep = Step<FingerprintedItem>;
