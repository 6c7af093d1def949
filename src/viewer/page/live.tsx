import { formatSaved } from "../../core/dollars.js";
import type { TrafficRow } from "../wire.js";
import { Stats } from "./common.js";
import { Miss } from "./miss.js";
import { hrefTo, type Route } from "./route.js";
import { visible } from "./text.js";
import { isFailure, type LiveTraffic } from "./use-traffic.js";

function Detail({ row, route }: { row: TrafficRow; route: Route }) {
  const { id, session, file, differs } = row;
  if (isFailure(row)) {
    const href = hrefTo({ view: "live", filter: route.filter, miss: String(id) });
    return (
      <a href={href} data-list="items" aria-current={route.miss === String(id)}>
        {differs?.length ? `Differs at ${visible(differs.join(", "))}` : "See why"}
      </a>
    );
  }
  return file ? <a href={hrefTo({ session, view: "recordings", file })}>{file}</a> : null;
}

const TrafficTable = ({ rows, route }: { rows: TrafficRow[]; route: Route }) => (
  <table class="traffic" aria-label="Traffic, newest first">
    <thead>
      <tr>
        <th>Time</th>
        <th>Outcome</th>
        <th>Request</th>
        <th>Session</th>
        <th>Recording</th>
      </tr>
    </thead>
    <tbody>
      {rows.toReversed().map((row) => (
        <tr key={row.id}>
          <td class="quiet">{row.at ? new Date(row.at).toLocaleTimeString("en-GB") : "earlier"}</td>
          <td>
            <span class={`badge ${row.outcome}`}>{row.outcome}</span>
          </td>
          <td class="mono">{visible(row.label)}</td>
          <td title={row.session}>
            <a href={hrefTo({ session: row.session })}>{visible(row.session)}</a>
          </td>
          <td>
            <Detail row={row} route={route} />
          </td>
        </tr>
      ))}
    </tbody>
  </table>
);

export function Live({
  route,
  traffic,
  hasProxy,
}: {
  route: Route;
  traffic?: LiveTraffic;
  hasProxy: boolean;
}) {
  if (!hasProxy) {
    return (
      <p class="empty">
        Traffic and misses belong to a running proxy. Start <code>respool serve</code> and open its{" "}
        <code>/_respool/ui</code>.
      </p>
    );
  }
  if (!traffic) return null;
  const { replayed, derived, recorded, passed, missed, failed, tokensSaved } = traffic.counts;
  const onlyMisses = route.filter === "misses";
  const rows = onlyMisses ? traffic.rows.filter(isFailure) : traffic.rows;
  return (
    <div class="sheet wide">
      <h1>Live traffic</h1>
      <p class="quiet" role="status">
        {traffic.connected
          ? `Mode ${traffic.mode}`
          : "The proxy has stopped. This page waits for it to return."}
      </p>
      <Stats
        of={{
          Replayed: replayed + derived,
          Recorded: recorded,
          "Passed through": passed,
          Missed: missed,
          ...(failed > 0 && { Failed: failed }),
          "Tokens saved": tokensSaved,
          "Dollars saved": formatSaved(traffic.counts),
        }}
      />
      {route.miss && <Miss key={`${traffic.proxy}${route.miss}`} id={route.miss} />}
      <nav class="tabs" aria-label="Traffic">
        <a href={hrefTo({ view: "live", miss: route.miss })} aria-current={!onlyMisses}>
          Everything
        </a>
        <a href={hrefTo({ view: "live", miss: route.miss, filter: "misses" })} aria-current={onlyMisses}>
          Misses
        </a>
      </nav>
      {rows.length > 0 ? (
        <TrafficTable rows={rows} route={route} />
      ) : (
        <p class="empty">{onlyMisses ? "No misses." : "Requests appear here as the proxy answers them."}</p>
      )}
    </div>
  );
}
