// An SDK does not start without a key, though a replay needs none.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { filterEntries } from "../core/collections.js";
import { digest } from "../core/digest.js";
import { orNothing } from "../core/errors.js";
import { isOffline } from "../core/modes.js";
import type { Environment } from "../core/provider.js";
import { cacheFolder } from "../core/system/cache-folder.js";
import { PROVIDERS, providerNamed } from "../dialects/index.js";
import { writeWithFolders } from "../store/folders.js";
import type { Store } from "../store/store.js";
import { placeholderKeys } from "./app-environment.js";
import type { Settings } from "./settings.js";
import type { ServedProvider } from "./upstreams.js";

const MAX_SAMPLED_SESSIONS = 50;
const MAX_SAMPLED_FILES = 4;

/** The upstreams that the first recordings of the first sessions went to. The default one has no name. */
function sampledUpstreams(store: Store): Set<string | undefined> {
  const upstreams = new Set<string | undefined>();
  let sessions = 0;
  for (const { session, files } of store.walk()) {
    if (++sessions > MAX_SAMPLED_SESSIONS) break;
    for (const file of files.slice(0, MAX_SAMPLED_FILES)) {
      const recording = session.readIfSound(file);
      if (recording?.kind === "http") upstreams.add(recording.request.upstream);
    }
  }
  return upstreams;
}

function hasRecordings(store: Store): boolean {
  for (const { files } of store.walk()) if (files.length > 0) return true;
  return false;
}

/** Each provider's variables, and whether the app can find a key in one of them. */
function keysOf({ providers, dotenvVariables = [] }: Settings, env: Environment) {
  const isSet = (name: string): boolean =>
    Boolean(env[name]) || dotenvVariables.some(([inFile]) => inFile === name);
  return [undefined, ...providers.map(({ name }) => name)].map((name) => {
    const provider = providerNamed(name);
    const variables = provider?.placeholders(env) ?? ["OPENAI_API_KEY"];
    const { keyVariables = [], credentialVariables = [] } = provider ?? {};
    return { name, variables, hasKey: [...variables, ...keyVariables, ...credentialVariables].some(isSet) };
  });
}

/**
 * Also serves the providers that have recordings but no address here, such as Azure on a machine with no `.env`.
 * Without recordings it would be wrong to: an app may turn to such a provider as soon as its variable is set.
 * Recordings also settle that a project uses a provider.
 */
export function withRecordedProviders(settings: Settings, store: Store, env: Environment): Settings {
  const { providers, upstreams = {}, mode } = settings;
  const unserved = PROVIDERS.filter(
    ({ name }) => upstreams[name] !== false && !providers.some((served) => served.name === name),
  );
  const mayUseAnother = !isOffline(mode) && keysOf(settings, env).some(({ hasKey }) => hasKey);
  const wanted = mayUseAnother ? [] : unserved;
  if (wanted.length === 0 && !providers.some(({ use }) => use === "possible")) return settings;
  const recorded = sampledUpstreams(store);
  const added = wanted
    .filter(({ name }) => recorded.has(name))
    .map(({ name }) => ({ name, pathInUrl: "", acceptsMisroutedRequests: true }));
  const withUse = (served: ServedProvider): ServedProvider =>
    recorded.has(served.name)
      ? { ...served, isRecorded: true, use: providerNamed(served.name)?.signs && "known" }
      : served;
  return { ...settings, providers: [...providers, ...added].map(withUse) };
}

/** An empty file. It is kept for each machine, since another may have no way into the app's vault. */
const ownKeyMark = ({ dir }: Settings): string => join(cacheFolder("own-keys"), digest(dir));

/** Call it when a model has answered an app that got no placeholder. With no key in sight, the app must fetch its own. */
export function noteOwnKey(settings: Settings, env: Environment): void {
  if (keysOf(settings, env).some(({ hasKey }) => hasKey)) return;
  // Without the mark, a later miss names the setting that does the same.
  orNothing(() => writeWithFolders(ownKeyMark(settings), ""));
}

/** In a mode that may go live, an app gets no stand-ins if it has fetched its own key, or while there is nothing to replay. */
export const wantsStandIns = (settings: Settings, store: Store): boolean =>
  settings.placeholderKeys ?? (hasRecordings(store) && !existsSync(ownKeyMark(settings)));

/**
 * The placeholders that an app gets in a mode that may go live. Loaders keep a variable that is set already, so there is
 * none for a key that a `.env` file holds.
 */
export function standInKeys(settings: Settings, store: Store, env: Environment): Record<string, string> {
  if (!wantsStandIns(settings, store)) return {};
  const upstreams = keysOf(settings, env);
  // An app may choose its provider by the keys that it finds, and a placeholder must not lead it away from a real one.
  const recorded = upstreams.some(({ hasKey }) => hasKey) ? sampledUpstreams(store) : undefined;
  const wanted = upstreams
    .filter(({ name, hasKey }) => !hasKey && (recorded?.has(name) ?? true))
    .flatMap(({ variables }) => variables);
  return filterEntries(placeholderKeys(settings, env), (_key, variable) => wanted.includes(variable));
}
