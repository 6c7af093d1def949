import { useEffect, useState } from "preact/hooks";
import type { Views } from "../routes.js";
import type { TrafficRow } from "../traffic.js";
import { apiUrl, NoAnswer, request } from "./api.js";

// Polled, because a browser has six connections to a host and each open tab would hold one for a stream.
const POLL_MS = 600;
// A suspended process accepts a connection, and says nothing.
const PATIENCE_MS = 4000;
const MAX_SERVED = 300;
const MAX_FAILED = 100;

export const isFailure = ({ outcome }: TrafficRow): boolean => outcome === "miss" || outcome === "failed";

/** The last that the server said, with all the traffic so far, and whether it still answers. */
export type Heard = Partial<Views["pulse"]> & {
  connected: boolean;
  /** Why a server that is there refuses to answer, as when its config is broken. */
  refusal?: string;
};

async function listen(known: Heard | undefined): Promise<Heard> {
  const earlier = known?.traffic?.rows ?? [];
  const url = apiUrl("pulse", { server: known?.server, after: earlier.at(-1)?.id });
  const pulse: Views["pulse"] = await (await request(url, AbortSignal.timeout(PATIENCE_MS))).json();
  if (!pulse.traffic) return { ...pulse, connected: true };
  const rows = [...(pulse.server === known?.server ? earlier : []), ...pulse.traffic.rows];
  const served = rows.filter((row) => !isFailure(row)).slice(-MAX_SERVED);
  const kept = [...served, ...rows.filter(isFailure).slice(-MAX_FAILED)].sort((a, b) => a.id - b.id);
  return { ...pulse, traffic: { ...pulse.traffic, rows: kept }, connected: true };
}

const stateOf = (heard?: Heard): string =>
  [heard?.server, heard?.revision, heard?.connected, heard?.refusal, heard?.traffic?.rows.at(-1)?.id].join();

export function usePulse(): Heard | undefined {
  const [heard, setHeard] = useState<Heard>();
  useEffect(() => {
    let known: Heard | undefined;
    const poll = async (): Promise<void> => {
      // Each poll makes the server look at its folder, which a hidden tab has no need of.
      if (!known || !document.hidden) {
        const next = await listen(known).catch((error: Error) => ({
          ...known,
          connected: false,
          refusal: error instanceof NoAnswer ? undefined : error.message,
        }));
        if (stateOf(next) !== stateOf(known)) setHeard(next);
        known = next;
      }
      setTimeout(poll, POLL_MS);
    };
    void poll();
  }, []);
  return heard;
}
