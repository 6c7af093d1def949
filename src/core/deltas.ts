import type { Delta, Dialect } from "./dialect.js";
import { frameEvent, withData } from "./http/sse.js";
import { asString, type JsonObject } from "./json/values.js";

/** Lets `recut` choose each channel's pieces anew, and returns the frames that result. */
function recutFrames(
  frames: readonly string[],
  dialect: Dialect,
  recut: (texts: string[], channel: string) => string[],
): string[] {
  const channels = new Map<string, Delta[]>();
  const events = frames.map((frame) => {
    const event = frameEvent(frame);
    const pieces = event ? dialect.text.deltas(event) : [];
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
export function cutLike(pieces: string[], text: string): string[] {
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
export function gatherDeltas(original: readonly string[], dialect: Dialect): GatheredStream {
  const cuts = new Map<string, string[]>();
  const frames = recutFrames(original, dialect, (texts, channel) => {
    cuts.set(channel, texts);
    return texts.map((_, index) => (index === 0 ? texts.join("") : ""));
  });
  const spread = (edited: readonly string[]): string[] => {
    if (edited.length === frames.length && edited.every((frame, index) => frame === frames[index])) {
      return [...original];
    }
    const asSent = new Map(
      recutFrames(original, dialect, (texts) => texts).map((frame, index) => [frame, original[index]]),
    );
    return recutFrames(edited, dialect, (texts, channel) => {
      const pieces = cuts.get(channel);
      return pieces?.length === texts.length ? cutLike(pieces, texts.join("")) : texts;
    }).map((frame) => asSent.get(frame) ?? frame);
  };
  return { frames, spread };
}

/** `holder[field]` as a delta, when it is a text. `place` tells one text from the others in its stream. */
export function deltaAt(holder: JsonObject | undefined, field: string, ...place: unknown[]): Delta[] {
  return typeof holder?.[field] === "string" ? [{ channel: [field, ...place].join(), holder, field }] : [];
}
