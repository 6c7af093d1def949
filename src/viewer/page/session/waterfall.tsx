import { formatDuration } from "../../format.js";
import type { Views } from "../../routes.js";
import { useApi } from "../api.js";
import { Pager, Pending, RangePager } from "../common.js";
import { hrefTo, type SessionRoute } from "../route.js";
import { visible } from "../text.js";
import { costText, isTimed, tookText } from "./call-facts.js";

type Bar = Views["timeline"]["rows"][number];

const LEGEND: [Bar["kind"], string][] = [
  ["model", "Model"],
  ["tool", "Tools"],
  ["wait", "Between a call and its result"],
  ["other", "Other requests"],
];

const percent = (part: number, whole: number): string => `${(100 * Math.min(part, whole)) / (whole || 1)}%`;

function Row({ bar, from, length, session }: { bar: Bar; from: number; length: number; session: string }) {
  const { kind, label, detail, failure, file, startMs, durationMs, firstEventMs, skippedMs } = bar;
  const first = firstEventMs === undefined ? "" : `, first event after ${formatDuration(firstEventMs)}`;
  return (
    <li>
      {skippedMs && <p class="skipped quiet small">{formatDuration(skippedMs)} idle, left out</p>}
      <a
        href={hrefTo({ session, file })}
        title={`Starts at ${formatDuration(startMs)}${first}`}
        data-list="items"
      >
        <span class="line">
          {failure && <span class="badge miss">{failure}</span>} <span class="mono">{visible(label)}</span>{" "}
          <span class="quiet">{visible(detail ?? "")}</span>
        </span>
        <span class="track">
          <span
            class={`bar ${failure ? "failed" : kind}`}
            style={{ left: percent(startMs - from, length), width: percent(durationMs, length) }}
          >
            {firstEventMs !== undefined && <span style={{ width: percent(firstEventMs, durationMs) }} />}
          </span>
        </span>
        <span class="number">{tookText(bar)}</span>
        <span class="number quiet">{costText(bar)}</span>
      </a>
    </li>
  );
}

export function Waterfall({ route }: { route: SessionRoute }) {
  const { session, offset } = route;
  const bars = useApi("timeline", { session, from: route.from, offset });
  if (!bars.value) return <Pending of={bars} />;
  const page = bars.value;
  const { rows, totalMs } = page;
  const from = rows[0]?.startMs ?? 0;
  const length = Math.max(from, ...rows.map(({ startMs, durationMs }) => startMs + durationMs)) - from;
  return (
    <>
      <RangePager bounds={page} />
      <ul class="legend">
        {LEGEND.filter(([kind]) => totalMs[kind] > 0).map(([kind, label]) => (
          <li key={kind}>
            <span class={`bar ${kind}`} /> {label} <strong>{formatDuration(totalMs[kind])}</strong>
          </li>
        ))}
        {rows.some(({ firstEventMs }) => firstEventMs) && (
          <li>
            <span class="bar model">
              <span />
            </span>{" "}
            Until the first event
          </li>
        )}
        {!rows.every(isTimed) && <li class="quiet">Calls of unknown length are not counted</li>}
      </ul>
      <Pager page={page} />
      <div class="axis" aria-hidden="true">
        <div>
          {length > 0 &&
            [0, 0.25, 0.5, 0.75, 1].map((share) => (
              <span key={share}>{formatDuration(from + share * length)}</span>
            ))}
        </div>
      </div>
      <ol class="waterfall">
        {rows.map((bar, index) => (
          <Row key={index} bar={bar} from={from} length={length} session={session} />
        ))}
      </ol>
    </>
  );
}
