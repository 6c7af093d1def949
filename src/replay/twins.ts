// Workers that open identical conversations get the recorded ids in the order in which they arrive, which may differ
// from the day of the recording. Until it is used, one such id is as good as another, so the run trades them.

import type { RecordedRequest } from "../core/http/exchange.js";
import { dialectOf } from "../dialects/index.js";
import type { Client, Incoming } from "../runs/call.js";
import type { Run } from "../runs/run.js";
import { ApiCall } from "./api-call.js";

/** For each id that the app holds, the id that it has in the recordings. */
type Trades = ReadonlyMap<string, string>;

const tradesOfRun = new WeakMap<Run, Trades>();

const inverse = (trades: Trades): Trades => new Map([...trades].map(([held, recorded]) => [recorded, held]));

/** The trades after whoever had one of the two recorded ids has been given the other. */
function traded(trades: Trades, one: string, other: string): Trades {
  const holders = inverse(trades);
  return new Map([...trades, [holders.get(one) ?? one, other], [holders.get(other) ?? other, one]]);
}

const replaceIds = (text: string, ids: Trades): string =>
  text.replace(/[\w-]+/g, (word) => ids.get(word) ?? word);

function withHeldIds(client: Client, trades: Trades): Client {
  const held = inverse(trades);
  const replaced = (bytes: Buffer): Buffer =>
    Buffer.from(replaceIds(bytes.toString("latin1"), held), "latin1");
  return {
    send(status, headers, body) {
      const bytes = replaced(body);
      client.send(
        status,
        bytes.length === body.length ? headers : { ...headers, "content-length": `${bytes.length}` },
        bytes,
      );
    },
    write: (chunk) => client.write(replaced(chunk)),
    open: (status, headers) => client.open(status, headers),
    end: () => client.end(),
    cut: () => client.cut(),
    gone: client.gone,
  };
}

const hasRecording = ({ run, lookup: { stem, standIns = [] } }: ApiCall): boolean =>
  [{ stem }, ...standIns].some((key) => run.session.holds(key.stem));

/** Identifies a call under the ids that the recordings have, trading one where only that finds a recording. */
export async function identifyAmongTwins(run: Run, incoming: Incoming, client: Client): Promise<ApiCall> {
  const sent = await incoming.decode();
  const identify = (trades: Trades | undefined): Promise<ApiCall> => {
    // What opens a conversation hands out the recorded id as it is, so that no two workers hold the same.
    if (!trades || !dialectOf(sent).effects.leansOnServerState?.(sent))
      return ApiCall.identify(run, incoming, sent, client);
    const asRecorded: RecordedRequest = JSON.parse(replaceIds(JSON.stringify(sent), trades));
    return ApiCall.identify(run, incoming, asRecorded, withHeldIds(client, trades));
  };
  const trades = tradesOfRun.get(run);
  const call = await identify(trades);
  if (!call.lookup.leansOnServerState || !run.policyFor("http").replays || hasRecording(call)) return call;
  for (const [id, twin] of run.stateOf(call.dialect)?.twinsOf(call.request) ?? []) {
    const tried = traded(trades ?? new Map(), id, twin);
    const asTwin = await identify(tried);
    if (!hasRecording(asTwin)) continue;
    tradesOfRun.set(run, tried);
    return asTwin;
  }
  return call;
}
