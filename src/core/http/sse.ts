import { asObject, type JsonObject, parseJson } from "../json/values.js";

// A blank line. CRLF is one line ending, never two.
const FRAME_END = /(?:\r\n|\n|\r(?!\n))(?:\r\n|\n|\r)/g;

/** Cuts a stream into frames that join to exactly the text that was pushed. */
export class FrameSplitter {
  readonly frames: string[] = [];
  #pending = "";
  /** The last characters pushed, where a blank line may have begun. */
  #tail = "";

  /** `frameEnd` is a global pattern for what ends a frame. */
  constructor(private readonly frameEnd = FRAME_END) {}

  /** Returns how many frames the text completed. */
  push(chunk: string): number {
    const before = this.frames.length;
    let text = chunk;
    if (!this.#pending && text.startsWith("\n") && this.frames.at(-1)?.endsWith("\r")) {
      this.frames[before - 1] += "\n";
      text = text.slice(1);
    }
    // Only new text is searched, so a huge frame in small chunks stays linear.
    const window = this.#tail + text;
    let taken = this.#tail.length;
    let frameStart = 0;
    for (const match of window.matchAll(this.frameEnd)) {
      frameStart = match.index + match[0].length;
      this.frames.push(this.#pending + window.slice(taken, frameStart));
      this.#pending = "";
      taken = frameStart;
    }
    this.#pending += window.slice(taken);
    this.#tail = window.slice(Math.max(frameStart, window.length - 2));
    return this.frames.length - before;
  }

  /** Keeps text after the last blank line as a frame of its own. */
  end(): number {
    if (!this.#pending) return 0;
    this.frames.push(this.#pending);
    this.#pending = this.#tail = "";
    return 1;
  }
}

export function splitFrames(text: string): string[] {
  const splitter = new FrameSplitter();
  splitter.push(text);
  splitter.end();
  return splitter.frames;
}

/** The frame's `data` lines, joined. Empty for a comment. */
export function frameData(frame: string): string {
  return frame
    .split(/\r\n|\n|\r/)
    .filter((line) => line.startsWith("data:"))
    .map((line) => line.slice(line[5] === " " ? 6 : 5))
    .join("\n");
}

export const frameName = (frame: string): string | undefined => /^event: ?(.*)/m.exec(frame)?.[1];

export const frameEvent = (frame: string): JsonObject | undefined => asObject(parseJson(frameData(frame)));

export const eventsOf = (frames: readonly string[]): JsonObject[] =>
  frames.map(frameEvent).filter((event) => event !== undefined);

const dataLines = (data: string): string => `data: ${data.replace(/\r\n|\n|\r/g, "\ndata: ")}`;

export function formatFrame(name: string | undefined, data: string): string {
  return `${name && /^[\w.-]+$/.test(name) ? `event: ${name}\n` : ""}${dataLines(data)}\n\n`;
}

/** Replaces a frame's data, and keeps its other lines. */
export function withData(frame: string, data: string): string {
  if (data === frameData(frame)) return frame;
  return frame.replace(/^data:[^\r\n]*(?:(?:\r\n|\n|\r)data:[^\r\n]*)*/m, () => dataLines(data));
}
