// Workers that open identical conversations get the recorded ids in the order in which they arrive, which may differ
// from the day of the recording. Until it is used, one such id is as good as another, so the run trades them.

import type { RecordedRequest } from "../core/http/exchange.js";
import { dialectOf } from "../dialects/index.js";
import type { Pairs } from "../matching/todays-values.js";
import type { Client, Incoming } from "../runs/call.js";
import type { Run } from "../runs/run.js";
import { ApiCall } from "./api-call.js";

type Trades = Pairs;

const inverse = (trades: Trades): Trades => new Map([...trades].map(([recorded, held]) => [held, recorded]));

const traded = (ids: Trades, one: string, other: string): Trades =>
  new Map([...ids, [other, ids.get(one) ?? one], [one, ids.get(other) ?? other]]);

const replaceIds = (text: string, ids: Trades): string =>
  text.replace(/[\w-]+/g, (word) => ids.get(word) ?? word);

function withHeldIds(client: Client, held: Trades): Client {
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
  const identify = (trades: Trades): Promise<ApiCall> => {
    // What opens a conversation hands out the recorded id as it is, so that no two workers hold the same.
    if (trades.size === 0 || !dialectOf(sent).effects.leansOnServerState?.(sent))
      return ApiCall.identify(run, incoming, sent, client);
    const asRecorded: RecordedRequest = JSON.parse(replaceIds(JSON.stringify(sent), inverse(trades)));
    return ApiCall.identify(run, incoming, asRecorded, withHeldIds(client, trades));
  };
  const trades = run.todaysValues.ids;
  const call = await identify(trades);
  if (!call.lookup.leansOnServerState || !run.policyFor("http").replays || hasRecording(call)) return call;
  for (const [id, twin] of run.stateOf(call.dialect)?.twinsOf(call.request) ?? []) {
    const tried = traded(trades, id, twin);
    const asTwin = await identify(tried);
    if (!hasRecording(asTwin)) continue;
    run.todaysValues.noteIds(tried);
    return asTwin;
  }
  return call;
}
