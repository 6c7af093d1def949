import { asObjects, asString } from "../../../core/json.js";
import { isPending } from "../items.js";
import { conversationRoute, createsResponse } from "../routes.js";
import type { Archive } from "./archive.js";
import type { Located } from "./id-index.js";
import { type HeldItem, holdItems } from "./item-shapes.js";
import { storedResponse } from "./responses.js";
import { changesConversation, createsConversation, heldAfter } from "./server-state.js";

export interface StoredConversation {
  /** Absent when the recordings do not show what it holds. */
  items?: HeldItem[];
  deleted: boolean;
}

const isCreation = ({ recording }: Located): boolean => createsConversation(recording.request);
const isChange = ({ recording }: Located): boolean => changesConversation(recording.request);

/** After a turn was changed, a folder holds both versions. The stored digests tell which the last turn followed. */
function latestBranch(steps: Located[]): Located[] {
  type Link = { step: Located; held: string; parent?: Link };
  const byHeld = new Map<string | undefined, Link>();
  let last: Link | undefined;
  for (const step of steps) {
    const { held, added = "" } = step.recording.conversation ?? {};
    const parent = byHeld.get(held) ?? last;
    last = { step, parent, held: heldAfter(held ?? parent?.held, added) };
    byHeld.set(last.held, last);
  }
  const branch: Located[] = [];
  for (let link = last; link; link = link.parent) branch.push(link.step);
  return branch.reverse();
}

function itemsAfter(archive: Archive, steps: Located[]): HeldItem[] | undefined {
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
function stepsOf(archive: Archive, id: string): { steps: Located[]; deleted: boolean } | undefined {
  const { session, state, engine } = archive.run;
  const { steps = [], created } = state.conversations.get(id) ?? {};
  const own = steps.map(({ file }) => engine.index.read(session, file));
  if (!own.every((step) => step !== undefined)) return undefined;
  if (created) return { steps: own, deleted: state.deleted.has(id) };

  const found = archive.find(id, (all) => all.some(isCreation));
  const creation = found.find(isCreation);
  if (!creation) return undefined;
  const obsolete = new Set(creation.session.readManifest()?.obsolete);
  const joinedAt = archive.isHome(creation) ? own[0]?.recording.recordedAt : undefined;
  const turns = found.filter(
    (step) =>
      step.session.folder === creation.session.folder &&
      isChange(step) &&
      !isCreation(step) &&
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
  const { session, state, engine } = archive.run;
  const steps = stepsOf(archive, id)?.steps;
  if (steps?.some(({ recording }) => recording.resent)) return true;
  const counted = new Set((steps ?? state.conversations.get(id)?.steps)?.map(({ file }) => file));
  const [atHome = []] = engine.index.bySession(id, session);
  return atHome.some((step) => isChange(step) && !step.recording.resent && !counted.has(step.file));
}
