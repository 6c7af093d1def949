import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { printable } from "../../core/printable.js";
import { formatCount } from "../format.js";

/** Control characters and the marks that reorder text are spelled out, as in the terminal. */
export const visible = (text: string): string => printable(text.replaceAll("\r\n", "\n"));

const JSON_TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*")(:)?|-?\b\d[\d.e+-]*|\b(?:true|false|null)\b/g;
const MAX_COLOURED = 200_000;

function coloured(json: string): ComponentChildren {
  if (json.length > MAX_COLOURED || !/^[[{]/.test(json)) return json;
  const pieces: ComponentChildren[] = [];
  let end = 0;
  for (const { 0: token, 1: quoted, 2: colon, index } of json.matchAll(JSON_TOKEN)) {
    const kind = colon ? "key" : quoted ? "string" : "literal";
    pieces.push(json.slice(end, index), <span class={kind}>{token}</span>);
    end = index + token.length;
  }
  return [pieces, json.slice(end)];
}

interface TextProps {
  text: string;
  code?: boolean;
  /** How many lines to show at first. */
  lines?: number;
}

/** Recorded text. A long one starts cut short, and a huge one unfolds a part at a time. */
export function Text({ text, code, lines = 30 }: TextProps) {
  const [limit, setLimit] = useState(lines);
  const head = text
    .slice(0, limit * 100)
    .split("\n", limit)
    .join("\n");
  const isCut = text.length - head.length > 200;
  const shown = visible(isCut ? head : text);
  return (
    <>
      {code ? (
        <pre class="code">{coloured(shown)}</pre>
      ) : (
        <div class="prose" dir="auto">
          {shown}
        </div>
      )}
      {isCut && (
        <button type="button" class="more" onClick={() => setLimit(Math.max(1000, limit * 10))}>
          Show more ({formatCount(text.length - head.length)} characters)
        </button>
      )}
    </>
  );
}
