// A key depends on which values were taken for secrets, and the machine that recorded may have known other ones.
import { LRUCache } from "lru-cache";
import type { Json } from "../core/json/values.js";
import type { Recording } from "../core/recording.js";
import { identifyStored } from "../dialects/identify-stored.js";
import type { Identity } from "../matching/identity.js";
import type { Rules } from "../matching/rules.js";
import { type Blanks, blanksIn, mayHoldSecret, mayStandIn, valuesIn } from "../redaction/blanks.js";
import type { Secrets } from "../redaction/secrets.js";
import type { Run } from "../runs/run.js";
import type { StandIn } from "../runs/stand-ins.js";
import { parseFileName } from "../store/names.js";

/** Where one recording has secrets. */
interface Outline {
  stem: string;
  blanks: Blanks[];
  forms?: string[];
}

const MAX_CACHED_CHARACTERS = 16 * 1024 * 1024;
const cached = new WeakMap<Rules, LRUCache<string, Outline[]>>();
const ofRun = new WeakMap<Run, Promise<Outline[]>>();

/** The parts of a key in which another machine's secrets are looked for. */
const searched = ({ keyed, scope }: Identity): Json => [keyed ?? null, scope.query ?? null];

async function outlineOf({ session, rules }: Run, file: string): Promise<Outline[]> {
  const recording = session.readIfSound(file);
  if (!recording) return [];
  // A callback that cannot handle an old recording must not fail this call.
  const identity = await identifyStored(recording, rules).catch(() => undefined);
  const stem = parseFileName(file)?.stem ?? "";
  return [{ stem, blanks: blanksIn(identity && searched(identity)), forms: recording.secretForms }];
}

async function readOutlines(run: Run): Promise<Outline[]> {
  const { session, rules, catalog } = run;
  const cache =
    cached.get(rules) ??
    new LRUCache<string, Outline[]>({
      maxSize: MAX_CACHED_CHARACTERS,
      sizeCalculation: (outlines, name) => name.length + JSON.stringify(outlines).length,
    });
  cached.set(rules, cache);
  const outlines: Outline[] = [];
  for (const file of await catalog.keyedWithSecrets(session)) {
    if (parseFileName(file)?.take !== 1) continue;
    const name = `${session.folder}/${file} ${session.stamp(file)}`;
    const own = cache.get(name) ?? (await outlineOf(run, file));
    cache.set(name, own);
    outlines.push(...own);
  }
  return outlines;
}

const keyOf = ({ stem, variables }: Identity): StandIn => ({ stem, variables });

/** A variable may have matched a secret that this machine does not know. */
const unbound = (text: string, { variables }: Identity): string =>
  text.replace(/\{\{(\w+):(\d+)\}\}/g, (mark, name, number) => variables?.[name]?.[number - 1] ?? mark);

/**
 * For a call without a recording: the identity that it has where other secrets are known, if that one is recorded.
 * The run learns the secrets that the recording shows it.
 * Only an equal key counts, so a guess that is wrong serves nothing.
 */
async function asOnOtherMachine(
  run: Run,
  own: Identity,
  identify: (secrets: Secrets) => Promise<Identity>,
): Promise<StandIn[]> {
  const { secrets, placeholders } = run.scrubber;
  // Spares reading the whole session.
  if (placeholders.isEmpty && !mayHoldSecret(searched(own)) && !mayHoldSecret(own.variables)) return [];
  if (!ofRun.has(run)) ofRun.set(run, readOutlines(run));
  const outlines = (await ofRun.get(run)) ?? [];
  if (outlines.length === 0 && placeholders.isEmpty) return [];

  const bare = await identify(secrets.knowingOnly([]));
  if (run.session.holds(bare.stem)) return [keyOf(bare)];
  const tried = new Map<string, Identity>();
  for (const { stem, blanks, forms } of outlines) {
    const values = valuesIn(blanks, searched(bare))?.map((value) => unbound(value, bare));
    if (!values?.length || !values.every((value) => secrets.knows(value) || mayStandIn(value, forms)))
      continue;
    const identity = tried.get(values.join()) ?? (await identify(secrets.knowingOnly(values)));
    tried.set(values.join(), identity);
    if (identity.stem !== stem) continue;
    secrets.learn(values);
    return [keyOf(identity)];
  }
  return [];
}

/** A call's identity, and the other keys that may answer it. Without an argument, `identify` uses the run's secrets. */
export async function withStandIns(
  run: Run,
  kind: Recording["kind"],
  identify: (secrets?: Secrets) => Promise<Identity>,
  ofFormat1: () => Promise<StandIn[]>,
): Promise<{ identity: Identity; standIns: StandIn[] }> {
  const { secrets } = run.scrubber;
  const identity = await identify();
  if (!run.policyFor(kind).replays) return { identity, standIns: [] };
  const { generation } = secrets;
  const standIns = await run.standIns.for(identity, ofFormat1, () =>
    asOnOtherMachine(run, identity, identify),
  );
  const hasLearned = standIns.length > 0 && secrets.generation !== generation;
  return { identity: hasLearned ? await identify(secrets) : identity, standIns };
}
