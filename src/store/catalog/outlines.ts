// The little that is kept of each recorded request, so that a miss need not read a whole session.
import { digest } from "../../core/digest.js";
import { routeLabel } from "../../core/http/exchange.js";
import type { Json } from "../../core/json/values.js";
import type { Recording } from "../../core/recording.js";
import { pauseIfBusy } from "../../core/system/pause.js";
import { overlapOf, type Sketch, sketchOf } from "../../matching/likeness.js";
import { REDACTED } from "../../matching/placeholders.js";
import { type Damage, isDamage } from "../format.js";
import { slugOf, stemOf } from "../names.js";
import { type SessionMemo, sessionMemo } from "./session-memo.js";

export interface Outline {
  file: string;
  /** A digest of the route, or of `tool <name>`. */
  route: string;
  sketch: Sketch;
  hasSecretInKey: boolean;
  isExtracted?: true;
}

/** A request or a tool's input, and where it went. */
export interface Sought {
  stem: string;
  /** The route, or `tool <name>`. */
  label: string;
  content: Json | undefined;
}

export const SHORTLIST = 8;
const SAME_ROUTE = 2;
const SAME_QUESTION = 0.25;

function outlineOf(file: string, recording: Recording): Outline {
  const isTool = recording.kind === "tool";
  const hasSecretInUrl = !isTool && `${recording.request.path}${recording.request.query}`.includes(REDACTED);
  return {
    file,
    route: digest(isTool ? `tool ${recording.toolName}` : routeLabel(recording.request)),
    sketch: sketchOf(isTool ? recording.input : recording.request.body),
    hasSecretInKey: Boolean(recording.variables?.[REDACTED] || hasSecretInUrl),
    isExtracted: recording.extracted,
  };
}

export const outlineMemo = (): SessionMemo<Outline> =>
  sessionMemo(outlineOf, {
    name: "requests",
    toDisk: (outline) => ({ ...outline, file: "" }),
    fromDisk: (outline, file) => ({ ...outline, file }),
  });

/** The stems of the requests that are most like the one that is sought, best first. */
export async function mostAlike(outlines: (Outline | Damage)[], sought: Sought): Promise<string[]> {
  const slug = slugOf(sought.stem);
  const route = digest(sought.label);
  const overlapWith = overlapOf(sketchOf(sought.content));
  const best: { file: string; score: number }[] = [];
  for (const [count, outline] of outlines.entries()) {
    if (count % 1000 === 999) await pauseIfBusy();
    if (isDamage(outline)) continue;
    const { file } = outline;
    const asksTheSame = file.startsWith(slug) && slugOf(stemOf(file)) === slug;
    const score =
      overlapWith(outline.sketch) +
      (outline.route === route ? SAME_ROUTE : 0) +
      (asksTheSame ? SAME_QUESTION : 0);
    if (score <= (best[SHORTLIST - 1]?.score ?? -1)) continue;
    best.push({ file, score });
    best.sort((a, b) => b.score - a.score).splice(SHORTLIST);
  }
  return best.map(({ file }) => stemOf(file));
}
