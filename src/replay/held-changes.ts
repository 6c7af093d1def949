import type { Call } from "../runs/call.js";
import type { Run } from "../runs/run.js";
import { soundManifest } from "../store/marks.js";
import { slugOf, stemOf } from "../store/names.js";

/**
 * Whether a call with no recording must wait for the user, as a changed snapshot does. It counts as changed while its
 * session has a recording that the run has yet to use. A new test's calls, and those added at a test's end, are new.
 */
export function isHeldChange({ options, session, takes, draft }: Run, call: Call): boolean {
  // What follows a refreshed answer has changed because the user asked for that.
  if (!options.holdsChanges || draft.isRefreshing || call.kind !== "http") return false;
  const passed = new Set([...takes.usedOrConsulted(), ...(soundManifest(session)?.obsolete ?? [])]);
  const unused = session.files().filter((file) => !passed.has(file));
  // A pool also holds other tests' recordings, so there only one of the same question counts.
  const isRival = (file: string): boolean =>
    !options.pool || slugOf(stemOf(file)) === slugOf(call.identity.stem);
  return unused.some((file) => isRival(file) && session.readIfSound(file)?.kind === "http");
}
