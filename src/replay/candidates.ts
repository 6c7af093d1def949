// Which recordings may answer a call. Each candidate is one variant of the call under one key:
//
//   variants  the call itself; its other call styles; then both with a conversation's id swapped for its twin's
//   keys      today's key; that of the dialect which had the route in 0.2; the key of format 1; then the first two with
//             the secrets that the recording machine knew
import { isKnownByShape } from "../core/http/exchange.js";
import type { Candidate } from "../matching/identity.js";
import type { Call, Lookup, Variant } from "../runs/call.js";
import type { Run } from "../runs/run.js";
import { asOtherStyle } from "./other-styles.js";
import { withRecordedSecrets } from "./recorded-secrets.js";
import { fittingStem } from "./siblings.js";

const keyOf = ({ identity: { stem, variables } }: Variant): Candidate => ({ stem, variables });

async function* keysOf(run: Run, variant: Variant): AsyncGenerator<Candidate> {
  yield keyOf(variant);
  const former = (await variant.formerly?.()) ?? [];
  yield* former.map(keyOf);
  // Format 1 knew a call only by the path that it was sent to.
  yield* await run.format1.candidates((isKnownByShape(variant.real) && former.at(-1)) || variant);
  for (const keyed of [variant, ...former]) yield* withRecordedSecrets(run, keyed);
}

/** The candidates that have recordings, best first. None is worked out before it is asked for, and none changes the run. */
export async function* candidates(
  run: Run,
  lookup: Lookup,
  variants: AsyncIterable<Variant>,
): AsyncGenerator<Candidate> {
  for await (const variant of variants) {
    for await (const key of keysOf(run, variant)) {
      const stem = fittingStem(run, lookup, key.stem);
      if (!stem) continue;
      const candidate = { ...key, stem, ids: variant.ids };
      yield* variant.isOtherStyle ? asOtherStyle(run.session, candidate) : [candidate];
      // A variant's recordings under one key supersede those under the keys after it.
      break;
    }
  }
}

/** The other keys that a call's takes come from. There are none when it has recordings of its own. */
export async function chooseCandidates(run: Run, call: Call): Promise<Candidate[]> {
  if (fittingStem(run, call.lookup, call.identity.stem)) return [];
  const chosen: Candidate[] = [];
  for await (const candidate of candidates(run, call.lookup, call.variants())) {
    if (chosen[0] && chosen[0].ids !== candidate.ids) break;
    chosen.push(candidate);
    // The best candidate answers alone, except that several call styles may each have recorded some of the repeats.
    if (!candidate.isOtherStyle) break;
  }
  return chosen;
}
