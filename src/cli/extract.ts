import type { SettingsOptions } from "../config/settings.js";
import { RespoolError } from "../core/errors.js";
import { quoted } from "../core/printable.js";
import type { Conversation } from "../core/turn.js";
import { type RowFilter, readSessions, selectRows } from "../evals/captures.js";
import { secretsOf } from "../redaction/secrets.js";
import type { SessionStore } from "../store/store.js";
import type { SessionStream } from "../transcript/reader.js";
import { entriesOf } from "../transcript/session.js";
import { describeExtracted, starterTest } from "../upkeep/extract/describe.js";
import { extract, type Source } from "../upkeep/extract/extract.js";
import { chooseSessions, criteriaOf, type FilterFlags, narrowed, sessionsEndingIn } from "./conversations.js";
import { openStore } from "./flags.js";
import { print, say } from "./output.js";

/** Goes through the sessions once, and notes on the way what else each of them holds. */
async function chooseSources(
  stores: SessionStore[],
  sessions: AsyncIterable<SessionStream>,
  filter: RowFilter,
  isFound: (conversation: Conversation) => boolean,
): Promise<Source[]> {
  const sources = new Map(
    stores.map((session) => [
      session.name,
      { session, chosen: [] as Conversation[], known: new Set<string | undefined>(), count: 0 },
    ]),
  );
  const seen = new Set<string>();
  const candidates = narrowed(sessions, (conversation, { name }) => {
    const { id, turns } = conversation;
    const source = sources.get(name);
    if (!source) return false;
    source.count++;
    for (const entry of entriesOf(conversation)) source.known.add(entry?.file);
    // An earlier extract has left a copy of the conversation in another session.
    const identity = `${id} ${turns.at(-1)?.startedAt}`;
    if (turns.length === 0 || seen.has(identity) || !isFound(conversation)) return false;
    seen.add(identity);
    return true;
  });
  for await (const { conversation, session } of selectRows(candidates, filter))
    sources.get(session)?.chosen.push(conversation);
  return [...sources.values()]
    .filter(({ chosen }) => chosen.length > 0)
    .map(({ count, ...source }) => ({ ...source, isWhole: count === source.chosen.length }));
}

export async function extractSessions(
  names: string[],
  { to, dir, config, presets, ...filterFlags }: SettingsOptions & FilterFlags & { to: string },
): Promise<void> {
  const { settings, store } = await openStore({ dir, config, presets, session: to });
  const { responseId, filter, isFound, firstFlag } = await criteriaOf(filterFlags);
  const target = store.session(to);
  const named = chooseSessions(store, names);
  const stores = named.filter(({ folder }) => folder !== target.folder);
  if (stores.length < named.length && (names.length > 0 || stores.length === 0))
    throw new RespoolError(
      "bad_config",
      `Session ${quoted(to)} cannot be both the source and --to. Give --to a new name.`,
    );

  const sessions = responseId
    ? sessionsEndingIn(responseId, stores)
    : readSessions(stores, names.length === 0);
  const sources = await chooseSources(stores, sessions, filter, isFound);
  if (sources.length === 0) {
    throw new RespoolError(
      "no_rows",
      firstFlag
        ? `No conversation in ${settings.dir} passes the filters, so nothing was extracted. Loosen them.`
        : `There is no conversation to extract in ${settings.dir}. "npx respool ls" shows what is recorded there.`,
    );
  }
  // A response's id picks one conversation without a look at the others.
  const extracted = await extract(
    responseId ? sources.map((source) => ({ ...source, isWhole: false })) : sources,
    target,
    settings,
  );

  for (const line of describeExtracted(extracted, target.name)) say(secretsOf(settings).text(line));
  if (dir !== undefined) say(`The test finds the session only if its dir is ${settings.dir} too.`);
  print(starterTest(extracted, target.name));
}
