import { useEffect, useState } from "preact/hooks";
import type { Traffic, TrafficRow } from "../wire.js";
import { apiUrl, request } from "./api.js";

// Polled, because a browser has six connections to a host and each open tab would hold one for a stream.
const POLL_MS = 600;
const MAX_SERVED = 300;
const MAX_FAILED = 100;

export const isFailure = ({ outcome }: TrafficRow): boolean => outcome === "miss" || outcome === "failed";

export type LiveTraffic = Traffic & { connected: boolean };

async function withNewRows(known: Traffic | undefined): Promise<LiveTraffic> {
  const news: Traffic = await (await request(apiUrl("traffic", { after: known?.rows.at(-1)?.id }))).json();
  if (known && known.proxy !== news.proxy) return withNewRows(undefined);
  const rows = [...(known?.rows ?? []), ...news.rows];
  const served = rows.filter((row) => !isFailure(row)).slice(-MAX_SERVED);
  const kept = [...served, ...rows.filter(isFailure).slice(-MAX_FAILED)];
  return { ...news, rows: kept.sort((a, b) => a.id - b.id), connected: true };
}

const stateOf = (traffic?: LiveTraffic): string =>
  [traffic?.proxy, traffic?.connected, traffic?.rows.at(-1)?.id].join();

export function useTraffic(isLive: boolean): LiveTraffic | undefined {
  const [traffic, setTraffic] = useState<LiveTraffic>();
  useEffect(() => {
    if (!isLive) return;
    let known: LiveTraffic | undefined;
    const poll = async (): Promise<void> => {
      const next = await withNewRows(known).catch(() => known && { ...known, connected: false });
      if (stateOf(next) !== stateOf(known)) setTraffic(next);
      known = next;
      setTimeout(poll, POLL_MS);
    };
    void poll();
  }, [isLive]);
  return traffic;
}
