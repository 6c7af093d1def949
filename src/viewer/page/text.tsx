import { type ComponentChildren, createContext } from "preact";
import { useContext, useState } from "preact/hooks";
import { printable } from "../../core/printable.js";
import { formatCount } from "../format.js";

/** Control characters and the marks that reorder text are spelled out, as in the terminal. */
export const visible = (text: string): string => printable(text.replaceAll("\r\n", "\n"));

/** What the search box holds, to be marked in recorded text. */
export const Terms = createContext<RegExp[]>([]);

export const holdsAny = (text: string, terms: RegExp[]): boolean => terms.some((term) => term.test(text));

const MAX_MARKS = 1000;

/** A line of recorded text, with what a search found in it marked. */
export function Marked({ text }: { text: string }) {
  const terms = useContext(Terms);
  if (!holdsAny(text, terms)) return visible(text);
  // With a group, `split` keeps what it splits at.
  const pieces = text.split(new RegExp(`(${terms.map(({ source }) => source).join("|")})`, "i"));
  const marked = pieces
    .slice(0, 2 * MAX_MARKS)
    .map((piece, index) => (index % 2 ? <mark key={index}>{visible(piece)}</mark> : visible(piece)));
  return [marked, visible(pieces.slice(2 * MAX_MARKS).join(""))];
}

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

const AFTER_FOUND = 200;

export interface TextProps {
  text: string;
  code?: boolean;
  /** How many lines to show at first. */
  lines?: number;
}

/** Recorded text. A long one starts cut short, but not before what a search found, and a huge one unfolds a part at a time. */
export function Text({ text, code, lines = 30 }: TextProps) {
  const [limit, setLimit] = useState(lines);
  const terms = useContext(Terms);
  const start = text
    .slice(0, limit * 100)
    .split("\n", limit)
    .join("\n");
  const foundEnds = terms
    .map((term) => term.exec(text))
    .map((found) => (found ? found.index + found[0].length + AFTER_FOUND : 0));
  const head = text.slice(0, Math.max(start.length, ...foundEnds));
  const isCut = text.length - head.length > 200;
  const part = isCut ? head : text;
  const shown = code && !holdsAny(part, terms) ? coloured(visible(part)) : <Marked text={part} />;
  return (
    <>
      {code ? (
        <pre class="code">{shown}</pre>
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
