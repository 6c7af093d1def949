// What `rekey` does with the trash: a secret must not stay there, and what may return needs today's key.

import { canonicalJson } from "../../core/json/values.js";
import type { Recording } from "../../core/recording.js";
import { pauseIfBusy } from "../../core/system/pause.js";
import type { Rules } from "../../matching/rules.js";
import { fileName, parseFileName } from "../../store/names.js";
import type { SessionStore, Store } from "../../store/store.js";
import type { Trashed } from "../../store/trash.js";
import { type Rescrubbed, Rescrubber } from "./rescrub.js";

const remarksOf = ({ summary, note, session, aliases }: Recording): string =>
  canonicalJson({ summary, note, session, aliases });

export const tookSomethingOut = (stored: Recording, { recording, scrubbed }: Rescrubbed): boolean =>
  scrubbed || remarksOf(stored) !== remarksOf(recording);

export async function rekeyTrashed(files: Trashed[], rescrubber: Rescrubber): Promise<void> {
  const dated = files.map((trashed) => ({
    trashed,
    time: Date.parse(trashed.read()?.recordedAt ?? "") || 0,
  }));
  for (const { trashed } of dated.sort((a, b) => a.time - b.time)) {
    await pauseIfBusy();
    const stored = trashed.read();
    const result = stored && (await rescrubber.apply(stored).catch(() => undefined));
    const { stem, take = 1 } = parseFileName(trashed.file) ?? {};
    // A file that cannot be read, or that makes a callback throw, cannot be shown to hold no secret.
    if (!result || tookSomethingOut(stored, result)) trashed.erase();
    else if (trashed.mayReturn && result.stem && result.stem !== stem)
      trashed.rewrite(fileName(result.stem, take), result.recording);
  }
}

/** Takes care of the trash of all sessions but those that were `rekeyed`. */
export async function cleanTrash(store: Store, rules: Rules, rekeyed: SessionStore[]): Promise<void> {
  const done = new Set(rekeyed.flatMap(({ trash }) => trash.all()).map(({ path }) => path));
  await rekeyTrashed(
    store.trash.all().filter(({ path }) => !done.has(path)),
    new Rescrubber(rules),
  );
  store.trash.sweep();
}
