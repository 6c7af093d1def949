// Workers that open identical conversations get the recorded ids in the order in which they arrive, which may differ
// from the day of the recording. Until a conversation is used, its id is as good as its twin's, so a run may swap them.
import type { RecordedRequest } from "../core/http/exchange.js";
import type { Pairs } from "../matching/todays-values.js";
import type { Client } from "../runs/call.js";

/** The app's ids after whoever held one of the two recorded ids has been given the other. */
export const swapped = (ids: Pairs, one: string, other: string): Pairs =>
  new Map([...ids, [other, ids.get(one) ?? one], [one, ids.get(other) ?? other]]);

const replaceIds = (text: string, ids: Pairs): string =>
  text.replace(/[\w-]+/g, (word) => ids.get(word) ?? word);

/** The request with the recorded ids in the place of those that the app holds. */
export function withRecordedIds(request: RecordedRequest, ids: Pairs): RecordedRequest {
  const recordedIds = new Map([...ids].map(([recorded, held]) => [held, recorded]));
  return JSON.parse(replaceIds(JSON.stringify(request), recordedIds));
}

/** A client that gets the ids that the app holds in the place of the recorded ones. */
export function withHeldIds(client: Client, ids: Pairs): Client {
  const replaced = (bytes: Buffer): Buffer =>
    Buffer.from(replaceIds(bytes.toString("latin1"), ids), "latin1");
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
