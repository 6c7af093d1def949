// What the recordings show of a response, of its chain, and of a conversation.

import { bodyOf, isEventStream } from "../../../core/http/exchange.js";
import { asObjects, asString } from "../../../core/json/values.js";
import { soundManifest } from "../../../store/marks.js";
import {
  changesConversation,
  conversationOf,
  conversationRoute,
  createsConversation,
  createsResponse,
  isPending,
  previousOf,
} from "../routes.js";
import type { Archive, Found } from "./archive.js";
import { type HeldItem, holdItems } from "./item-shapes.js";
import { digestAfter } from "./ledger.js";

export interface StoredResponse {
  /** The call that created it. Absent when only a read of it was found. */
  creation?: Found;
  /** The exchange that shows its final state, or else its latest. */
  latest: Found;
  /** The longest stream of it that was recorded. */
  stream?: Found;
  /** It was deleted, or never stored. */
  isGone: boolean;
}

const isCreation = ({ recording }: Found): boolean => createsResponse(recording.request);
const isFinal = ({ reply }: Found): boolean => !isPending(reply);

/** OpenAI keeps a background response for polling whatever `store` says. */
export const wasNeverStored = ({ recording, reply }: Found): boolean =>
  (reply.store === false || bodyOf(recording.request).store === false) &&
  !(reply.background || bodyOf(recording.request).background);

export function storedResponse(
  archive: Archive,
  id: string,
  withCreation = false,
): StoredResponse | undefined {
  const showsIt = ({ recording, reply }: Found): boolean =>
    recording.request.method !== "DELETE" && reply.id === id;
  // No older recording can know more about a response that this run made.
  const isNew = (state: Found): boolean =>
    isCreation(state) && Date.parse(state.recording.recordedAt) >= archive.ledger.startedAt;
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
  const origin = creation ?? latest;
  return { creation, latest, stream, isGone: archive.isDeleted(id, found, origin) || wasNeverStored(origin) };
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
    at = previousOf(request);
  }
  return turns.reverse().flat();
}

export interface StoredConversation {
  /** Absent when the recordings do not show what it holds. */
  items?: HeldItem[];
  deleted: boolean;
}

const opensConversation = ({ recording }: Found): boolean => createsConversation(recording.request);
const isChange = ({ recording }: Found): boolean => changesConversation(recording.request);

/** After a turn was changed, a folder holds both versions. The stored digests tell which the last turn followed. */
function latestBranch(steps: Found[]): Found[] {
  type Link = { step: Found; held: string; parent?: Link };
  const byHeld = new Map<string | undefined, Link>();
  let last: Link | undefined;
  for (const step of steps) {
    const { held, added = "" } = step.recording.conversation ?? {};
    const parent = byHeld.get(held) ?? last;
    last = { step, parent, held: digestAfter(held ?? parent?.held, added) };
    byHeld.set(last.held, last);
  }
  const branch: Found[] = [];
  for (let link = last; link; link = link.parent) branch.push(link.step);
  return branch.reverse();
}

function itemsAfter(archive: Archive, steps: Found[]): HeldItem[] | undefined {
  const items: HeldItem[] = [];
  for (const step of steps) {
    const { request } = step.recording;
    if (request.method === "DELETE") {
      const position = items.findIndex(({ id }) => id === conversationRoute(request.path)?.itemId);
      // The id is one that OpenAI invented, so there is no telling which item went.
      if (position === -1) return undefined;
      items.splice(position, 1);
      continue;
    }
    const origin = asString(step.reply.id) ?? step.file;
    // Added items keep the ids that OpenAI answered with.
    const answered = asObjects(step.reply.data);
    for (const [index, { id, item }] of holdItems(archive.input(step), origin).entries())
      items.push({ id: asString(answered[index]?.id) ?? id, item });
    if (!createsResponse(request)) continue;
    const final = (isPending(step.reply) && storedResponse(archive, origin)?.latest) || step;
    if (isPending(final.reply)) return undefined;
    items.push(...holdItems(archive.output(final), `${origin}/output`));
  }
  return items;
}

/** The exchanges that made the conversation what it is for this run: its creator's session, then this run's own. */
function stepsOf(archive: Archive, id: string): { steps: Found[]; deleted: boolean } | undefined {
  const { ledger } = archive;
  const { steps = [], created } = ledger.conversations.get(id) ?? {};
  const own = steps.map(({ file }) => archive.read(file));
  if (!own.every((step) => step !== undefined)) return undefined;
  if (created) return { steps: own, deleted: ledger.deleted.has(id) };

  const found = archive.find(id, (all) => all.some(opensConversation));
  const creation = found.find(opensConversation);
  if (!creation) return undefined;
  const obsolete = new Set(soundManifest(creation.session)?.obsolete);
  const joinedAt = archive.isHome(creation) ? own[0]?.recording.recordedAt : undefined;
  const turns = found.filter(
    (step) =>
      step.session.folder === creation.session.folder &&
      isChange(step) &&
      !opensConversation(step) &&
      !obsolete.has(step.file) &&
      (joinedAt === undefined || step.recording.recordedAt < joinedAt),
  );
  const earlier = latestBranch([creation, ...turns]);
  archive.consult(earlier);
  return { steps: [...earlier, ...own], deleted: archive.isDeleted(id, found, creation) };
}

/** What the conversation would hold by now, had this run been live. */
export function storedConversation(archive: Archive, id: string): StoredConversation | undefined {
  const known = stepsOf(archive, id);
  return known && { items: itemsAfter(archive, known.steps), deleted: known.deleted };
}

/** Whether the recordings show that the upstream's copy lacks a turn that counts, or got one that does not. */
export function differsUpstream(archive: Archive, id: string): boolean {
  const { ledger } = archive;
  const steps = stepsOf(archive, id)?.steps;
  if (steps?.some(({ recording }) => recording.resent)) return true;
  const counted = new Set((steps ?? ledger.conversations.get(id)?.steps)?.map(({ file }) => file));
  return archive
    .atHome(id)
    .some((step) => isChange(step) && !step.recording.resent && !counted.has(step.file));
}
