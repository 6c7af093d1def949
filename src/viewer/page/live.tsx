import { formatSaved } from "../../core/dollars.js";
import type { TrafficRow } from "../traffic.js";
import { Stats, Table } from "./common.js";
import { BaseUrls } from "./home.js";
import { Miss } from "./miss.js";
import { hrefTo, hrefWith, type Route } from "./route.js";
import { visible } from "./text.js";
import { type Heard, isFailure } from "./use-pulse.js";

function Detail({ row, route }: { row: TrafficRow; route: Route }) {
  const { id, at, session, file, note, differs } = row;
  if (isFailure(row)) {
    const href = hrefTo({ view: "live", filter: route.filter, miss: id, at });
    return (
      <a href={href} data-list="items" aria-current={route.miss === String(id) && route.at === String(at)}>
        {differs?.length ? `Differs at ${visible(differs.join(", "))}` : "See why"}
      </a>
    );
  }
  return file ? (
    <a href={hrefTo({ session, view: "recordings", file })}>{file}</a>
  ) : (
    <span class="note">{visible(note ?? "")}</span>
  );
}

const HEADINGS = ["Time", "Outcome", "Request", "Session", "Recording"];

const TrafficTable = ({ rows, route }: { rows: TrafficRow[]; route: Route }) => (
  <Table class="traffic" aria-label="Traffic, newest first" headings={HEADINGS}>
    {rows.toReversed().map((row) => (
      <tr key={row.id}>
        <td class="quiet">{new Date(row.at).toLocaleTimeString("en-GB")}</td>
        <td>
          <span class={`badge ${row.outcome}`}>{row.outcome}</span>{" "}
          {row.status && <span class={row.status >= 400 ? "status bad" : "status quiet"}>{row.status}</span>}
        </td>
        <td class="mono" title={row.label}>
          {visible(row.label)}
        </td>
        <td title={row.session}>
          <a href={hrefTo({ session: row.session })}>{visible(row.session)}</a>
        </td>
        <td>
          <Detail row={row} route={route} />
        </td>
      </tr>
    ))}
  </Table>
);

export function Live({ route, heard: { traffic, connected } }: { route: Route; heard: Heard }) {
  if (!traffic) {
    return (
      <p class="empty">
        Traffic and misses belong to a running proxy. Start <code>respool serve</code> and open its{" "}
        <code>/_respool/ui</code>.
      </p>
    );
  }
  const { replayed, derived, stubbed, recorded, passed, uncaptured, missed, failed, faulted, tokensSaved } =
    traffic.counts;
  const onlyMisses = route.filter === "misses";
  const rows = onlyMisses ? traffic.rows.filter(isFailure) : traffic.rows;
  return (
    <div class="sheet wide">
      <h1>Live traffic</h1>
      <p class="quiet" role="status">
        {connected
          ? `Mode ${traffic.mode}`
          : "The proxy has stopped answering. This page waits for it to return."}
      </p>
      <Stats
        of={{
          Replayed: replayed + derived,
          Recorded: recorded,
          ...(stubbed > 0 && { Stubbed: stubbed }),
          "Passed through": passed - uncaptured,
          ...(uncaptured > 0 && { "Not captured": uncaptured }),
          Missed: missed,
          ...(failed > 0 && { Failed: failed }),
          ...(faulted > 0 && { "Failed on purpose": faulted }),
          "Tokens saved": tokensSaved,
          "Dollars saved": formatSaved(traffic.counts),
        }}
      />
      {route.miss && <Miss key={`${route.miss} ${route.at}`} id={route.miss} at={route.at} />}
      <nav class="tabs" aria-label="Traffic">
        <a href={hrefWith({ filter: undefined })} aria-current={!onlyMisses}>
          Everything
        </a>
        <a href={hrefWith({ filter: "misses" })} aria-current={onlyMisses}>
          Misses
        </a>
      </nav>
      {rows.length > 0 ? (
        <TrafficTable rows={rows} route={route} />
      ) : (
        <div class="empty">
          {onlyMisses ? "No misses." : "Requests appear here as the proxy answers them."}
          {!onlyMisses && <BaseUrls paths={traffic.paths} />}
        </div>
      )}
    </div>
  );
}
