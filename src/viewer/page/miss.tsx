import { useEffect, useRef } from "preact/hooks";
import { printable } from "../../core/printable.js";
import { withUnseenEscaped } from "../../matching/invisible.js";
import { counted } from "../format.js";
import type { Piece, SideBySide } from "../miss-view.js";
import type { Views } from "../routes.js";
import { useApi } from "./api.js";
import { Fold, FoldedCode, Pending } from "./common.js";
import { hrefTo, hrefWith } from "./route.js";
import { visible } from "./text.js";

/** A line ending may be the whole difference. */
const spelledOut = (text: string): string =>
  printable(withUnseenEscaped(text)).replace(/^\s+$/, (space) => space.replaceAll("\n", "↵\n"));

const Side = ({ pieces, Mark, absent }: { pieces: Piece[]; Mark: "del" | "ins"; absent?: string }) => (
  <pre>
    {pieces.length === 0 && <i class="quiet">{absent}</i>}
    {pieces.map(({ text, changed }, index) =>
      changed ? <Mark key={index}>{spelledOut(text)}</Mark> : visible(text),
    )}
  </pre>
);

const Pair = ({ sides, absent }: { sides: SideBySide; absent?: string }) => (
  <div class="pair">
    <Side pieces={sides.recorded} Mark="del" absent={absent} />
    <Side pieces={sides.received} Mark="ins" absent={absent} />
  </div>
);

const LINES_AROUND = 4;

/** Of a long stretch that both requests share, only the ends are shown at first. */
function Stretch({ sides }: { sides: SideBySide }) {
  const isShared = [...sides.recorded, ...sides.received].every(({ changed }) => !changed);
  const lines = (isShared && sides.recorded[0]?.text.split("\n")) || [];
  if (lines.length <= 3 * LINES_AROUND) return <Pair sides={sides} />;
  const pair = (start: number, end?: number) => {
    const pieces = [{ text: lines.slice(start, end).join("\n") }];
    return <Pair sides={{ recorded: pieces, received: pieces }} />;
  };
  return (
    <>
      {pair(0, LINES_AROUND)}
      <Fold class="unchanged" summary={counted(lines.length - 2 * LINES_AROUND, "unchanged line")}>
        {pair(LINES_AROUND, -LINES_AROUND)}
      </Fold>
      {pair(-LINES_AROUND)}
    </>
  );
}

type Nearest = NonNullable<Views["miss"]["nearest"]>;

const Comparison = ({ session, nearest }: { session: string; nearest: Nearest }) => (
  <>
    <div class="pair headings">
      <p>
        <span class="label line">Nearest recording</span>
        <a href={hrefTo({ session, view: "recordings", file: nearest.file })}>{nearest.file}</a>
      </p>
      <p>
        <span class="label line">Received</span>
      </p>
    </div>
    {nearest.differences.map((difference) => (
      <div class="difference" key={difference.path}>
        <h3>{visible(difference.path)}</h3>
        <Pair sides={difference} absent="absent" />
        {difference.notes.map((note) => (
          <p key={note} class="unseen">
            {note}
          </p>
        ))}
      </div>
    ))}
    {nearest.unlisted > 0 && <p class="quiet">And {counted(nearest.unlisted, "more difference")}.</p>}
    <Fold summary="Both requests, as the key sees them" class="whole">
      {nearest.requests.map((stretch, index) => (
        <Stretch key={index} sides={stretch} />
      ))}
    </Fold>
  </>
);

function Explanation({ session, message, nearest, received }: Views["miss"]) {
  const [headline, ...advice] = message.split("\n");
  return (
    <>
      <h2>{visible(headline ?? "")}</h2>
      {nearest && <Comparison session={session} nearest={nearest} />}
      {advice.length > 0 && <pre class="advice quiet">{visible(advice.join("\n"))}</pre>}
      <FoldedCode summary="The request, as the key sees it" text={received} lines={200} />
    </>
  );
}

export function Miss({ id, at }: { id: string; at?: string }) {
  const fetched = useApi("miss", { id, at });
  // Its advice is to restart the proxy, which then knows it no more.
  const lastKnown = useRef<Views["miss"]>(undefined);
  lastKnown.current = fetched.value ?? lastKnown.current;
  const miss = lastKnown.current;
  const section = useRef<HTMLElement>(null);
  useEffect(() => {
    if (miss) section.current?.scrollIntoView({ block: "nearest" });
  }, [miss?.message]);
  return (
    <section class="card explained" aria-label="Why it failed" ref={section}>
      <a
        class="icon close"
        href={hrefWith({ miss: undefined, at: undefined })}
        aria-label="Close"
        data-key="Escape"
      >
        ×
      </a>
      {miss ? <Explanation {...miss} /> : <Pending of={fetched} />}
    </section>
  );
}
