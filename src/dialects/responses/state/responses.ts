import { isEventStream } from "../../../core/exchange.js";
import { asString } from "../../../core/json.js";
import { isPending } from "../items.js";
import { bodyOf, conversationOf, createsResponse } from "../routes.js";
import type { Archive } from "./archive.js";
import type { Located } from "./id-index.js";
import { type HeldItem, holdItems } from "./item-shapes.js";

export interface StoredResponse {
  /** The call that created it. Absent when only a read of it was found. */
  creation?: Located;
  /** The exchange that shows its final state, or else its latest. */
  latest: Located;
  /** The longest stream of it that was recorded. */
  stream?: Located;
  deleted: boolean;
}

const isCreation = ({ recording }: Located): boolean => createsResponse(recording.request);
const isFinal = ({ reply }: Located): boolean => !isPending(reply);

/** OpenAI keeps a background response for polling whatever `store` says. */
export const wasNeverStored = ({ recording, reply }: Located): boolean =>
  (reply.store === false || bodyOf(recording.request).store === false) &&
  !(reply.background || bodyOf(recording.request).background);

export function storedResponse(
  archive: Archive,
  id: string,
  withCreation = false,
): StoredResponse | undefined {
  const showsIt = ({ recording, reply }: Located): boolean =>
    recording.request.method !== "DELETE" && reply.id === id;
  // No older recording can know more about a response that this run made.
  const isNew = (state: Located): boolean =>
    isCreation(state) && Date.parse(state.recording.recordedAt) >= archive.run.state.startedAt;
  const found = archive.find(id, (all) => {
    const states = all.filter(showsIt);
    return states.some(isNew) || (states.some(isFinal) && (!withCreation || states.some(isCreation)));
  });
  const states = found.filter(showsIt);
  const latest = states.findLast(isFinal) ?? states.at(-1);
  if (!latest) return undefined;
  const creation = states.findLast(isCreation);
  const [stream] = states
    .filter(({ recording }) => isEventStream(recording.response))
    .sort((a, b) => b.recording.response.body.length - a.recording.response.body.length);
  archive.consult([creation, latest, stream]);
  return { creation, latest, stream, deleted: archive.isDeleted(id, found, creation ?? latest) };
}

/** What a response was given, its ancestors' input and output first. With `andOutput`, what it gave as well. */
export function chainOf(archive: Archive, id: string, andOutput: boolean): HeldItem[] | undefined {
  const turns: HeldItem[][] = [];
  const seen = new Set<string>();
  for (let at: string | undefined = id; at; ) {
    const stored: StoredResponse | undefined = seen.has(at) ? undefined : storedResponse(archive, at, true);
    if (!stored?.creation) return undefined;
    seen.add(at);
    const { request } = stored.creation.recording;
    if (at !== id || andOutput) {
      // A turn of a conversation also drew on that, as it stood on the day.
      if (!isFinal(stored.latest) || conversationOf(request) !== undefined) return undefined;
      turns.push(holdItems(archive.output(stored.latest), `${at}/output`));
    }
    turns.push(holdItems(archive.input(stored.creation), at));
    at = asString(bodyOf(request).previous_response_id);
  }
  return turns.reverse().flat();
}
