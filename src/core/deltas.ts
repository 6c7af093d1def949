import { asObject, asObjects, asString, type JsonObject } from "./json.js";
import { frameEvent, withData } from "./sse.js";

/** One piece of a streamed text: `holder[field]`. Pieces of one text share a channel. */
interface Piece {
  channel: string;
  holder: JsonObject;
  field: string;
}

const CHAT_TEXTS = ["content", "refusal", "reasoning_content", "reasoning"];

function piecesOf(event: JsonObject): Piece[] {
  const pieces: Piece[] = [];
  const add = (holder: JsonObject | undefined, field: string, ...channel: unknown[]): void => {
    if (typeof holder?.[field] === "string")
      pieces.push({ channel: [field, ...channel].join(), holder, field });
  };
  const type = asString(event.type) ?? "";
  if (type.endsWith(".delta") && !type.endsWith("audio.delta")) {
    const { item_id, output_index, content_index, summary_index, command_index } = event;
    const place = [type, item_id, output_index, content_index, summary_index, command_index];
    add(event, "delta", place);
    for (const field of ["stdout", "stderr"]) add(asObject(event.delta), field, place);
  }
  for (const choice of asObjects(event.choices)) {
    const delta = asObject(choice.delta);
    add(choice, "text", choice.index);
    for (const field of CHAT_TEXTS) add(delta, field, choice.index);
    add(asObject(delta?.function_call), "arguments", choice.index);
    add(asObject(delta?.audio), "transcript", choice.index);
    for (const call of asObjects(delta?.tool_calls)) {
      add(asObject(call.function), "arguments", choice.index, call.index);
      add(asObject(call.custom), "input", choice.index, call.index);
    }
  }
  return pieces;
}

/** Lets `recut` choose each channel's pieces anew, and returns the frames that result. */
function recutFrames(
  frames: readonly string[],
  recut: (texts: string[], channel: string) => string[],
): string[] {
  const channels = new Map<string, Piece[]>();
  const events = frames.map((frame) => {
    const event = frameEvent(frame);
    const pieces = event ? piecesOf(event) : [];
    for (const piece of pieces) {
      if (!channels.has(piece.channel)) channels.set(piece.channel, []);
      channels.get(piece.channel)?.push(piece);
    }
    return pieces.length ? event : undefined;
  });
  for (const [channel, pieces] of channels) {
    const texts = recut(
      pieces.map(({ holder, field }) => asString(holder[field]) ?? ""),
      channel,
    );
    for (const [index, { holder, field }] of pieces.entries()) holder[field] = texts[index];
  }
  return frames.map((frame, index) =>
    events[index] ? withData(frame, JSON.stringify(events[index])) : frame,
  );
}

/** How much of two texts is alike at the start, and at the end of what remains. */
export function commonEnds(a: string, b: string): { prefix: number; suffix: number } {
  const shorter = Math.min(a.length, b.length);
  let prefix = 0;
  let suffix = 0;
  while (prefix < shorter && a[prefix] === b[prefix]) prefix++;
  while (prefix + suffix < shorter && a[a.length - suffix - 1] === b[b.length - suffix - 1]) suffix++;
  return { prefix, suffix };
}

/** Cuts `text` as `pieces` were cut, so that pieces before and after the change stay as they were. */
function cutLike(pieces: string[], text: string): string[] {
  const old = pieces.join("");
  if (old === text) return pieces;
  const { suffix } = commonEnds(old, text);
  let oldEnd = 0;
  let end = 0;
  return pieces.map((piece) => {
    const start = end;
    oldEnd += piece.length;
    end =
      oldEnd >= old.length - suffix
        ? oldEnd + text.length - old.length
        : Math.min(oldEnd, text.length - suffix);
    if (/[\ud800-\udbff]/.test(text[end - 1] ?? "")) end++;
    end = Math.max(start, end);
    return text.slice(start, end);
  });
}

export interface GatheredStream {
  /** The stream with each text whole in its first delta, and its other deltas empty. */
  frames: string[];
  /** Deals edited frames' texts out over their deltas again. Frames that end up the same keep their bytes. */
  spread(edited: readonly string[]): string[];
}

/** Makes a value that was split across deltas visible to a search. */
export function gatherDeltas(original: readonly string[]): GatheredStream {
  const cuts = new Map<string, string[]>();
  const frames = recutFrames(original, (texts, channel) => {
    cuts.set(channel, texts);
    return texts.map((_, index) => (index === 0 ? texts.join("") : ""));
  });
  const spread = (edited: readonly string[]): string[] => {
    if (edited.length === frames.length && edited.every((frame, index) => frame === frames[index])) {
      return [...original];
    }
    const asSent = new Map(
      recutFrames(original, (texts) => texts).map((frame, index) => [frame, original[index]]),
    );
    return recutFrames(edited, (texts, channel) => {
      const pieces = cuts.get(channel);
      return pieces?.length === texts.length ? cutLike(pieces, texts.join("")) : texts;
    }).map((frame) => asSent.get(frame) ?? frame);
  };
  return { frames, spread };
}
