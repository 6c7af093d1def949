// The recordings of a session by their dialogues. A proxy reads each file once for this, however many runs ask.
import { getOrInsert } from "../../core/collections.js";
import type { HttpRecording } from "../../core/recording.js";
import { pauseIfBusy } from "../../core/system/pause.js";
import { holdsError } from "../../dialects/errors.js";
import { identifyStored } from "../../dialects/identify-stored.js";
import type { Identity } from "../../matching/identity.js";
import { answerIdOf } from "../../runs/ending/accepted-originals.js";
import type { Fork } from "../../runs/fork/fork.js";
import { perRun, type Run } from "../../runs/run.js";
import type { Catalog } from "../../store/catalog/catalog.js";
import { stemOf, takeOf } from "../../store/names.js";
import { type Dialogue, dialogueOf, isModelCall } from "./dialogue.js";
import type { TracedDialogue } from "./traced.js";

/** A recording whose answer may be accepted for another set-up. */
export interface Source extends Pick<HttpRecording, "evidence"> {
  file: string;
  stem: string;
  take: number;
  /** When it was recorded. */
  time: number;
  stamp: string | undefined;
  /** The stem that today's rules give it. */
  keyStem: string;
  /** A recording and those that were accepted from it share this. */
  answerId: string;
  isAccepted: boolean;
  /** What its trace shows of the dialogue, if it still has the request that the trace gave. */
  traced?: Omit<TracedDialogue, keyof Dialogue>;
}

/** A recording is keyed as this run sees it, whatever presets it was recorded with. */
export const identityOf = (run: Run, recording: HttpRecording): Promise<Identity> =>
  identifyStored(recording, { presets: [], ...run.rules });

/** A failed call in a trace has no dialogue here, so that its retry gives the answer. */
export async function storedDialogueOf(
  run: Run,
  recording: HttpRecording,
  identity: Identity,
): Promise<Dialogue | TracedDialogue | undefined> {
  const { traced, accepted, request } = recording;
  // Accepting gives a traced recording the app's own request, and from then on it is like any other.
  if (!traced || accepted) return dialogueOf(run, request, identity, recording);
  if (holdsError(recording)) return undefined;
  return (await import("./traced.js")).tracedDialogueOf(run, request, identity, recording);
}

const looksOf = perRun(() => new Map<string, Promise<void>>());

class Sources {
  /** Whether any file that has been read came from a trace. */
  hasTraces = false;
  /** The files that have answered a request of their own in `accept`, and so already have today's edits. */
  readonly upToDate = new Set<string>();
  /** The digest of the dialogue in each file that has been read, or nothing where it holds none. */
  readonly #digests = new Map<string, string | undefined>();
  readonly #byDialogue = new Map<string, Map<string, Source>>();

  /** A run lists its session once, and looks once for changes to the files of a dialogue. With `among`, no other file is read. */
  async withDialogue(run: Run, dialogue: string, among?: readonly string[]): Promise<Source[]> {
    const once = (name: string, look: () => Promise<void>) => getOrInsert(looksOf(run), name, look);
    if (among) await this.#readNew(run, among);
    else await once("listing", () => this.#readNew(run, run.catalog.indexOf(run.session).files));
    await once(dialogue, () => this.readChanged(run, dialogue));
    return this.#known(dialogue);
  }

  async readChanged(run: Run, dialogue: string): Promise<void> {
    for (const { file, stamp } of this.#known(dialogue))
      if (run.session.stamp(file) !== stamp) await this.#read(run, file);
  }

  #known(dialogue: string): Source[] {
    return [...(this.#byDialogue.get(dialogue)?.values() ?? [])];
  }

  add(
    run: Run,
    file: string,
    recording: HttpRecording,
    keyStem: string,
    said: Dialogue | TracedDialogue,
  ): void {
    const { digest: dialogue, slots, body, ...traced } = said;
    const { recordedAt, evidence, accepted } = recording;
    const source: Source = {
      file,
      stem: stemOf(file),
      take: takeOf(file),
      stamp: run.session.stamp(file),
      keyStem,
      answerId: answerIdOf(recording),
      isAccepted: accepted !== undefined,
      time: Date.parse(recordedAt),
      evidence,
      traced: "lines" in traced ? traced : undefined,
    };
    this.hasTraces ||= source.traced !== undefined;
    this.#digests.set(file, dialogue);
    this.#byDialogue.set(dialogue, (this.#byDialogue.get(dialogue) ?? new Map()).set(file, source));
  }

  async #readNew(run: Run, files: readonly string[]): Promise<void> {
    for (const file of files) {
      if (this.#digests.has(file)) continue;
      await this.#read(run, file);
      await pauseIfBusy();
    }
  }

  async #read(run: Run, file: string): Promise<void> {
    const recording = run.session.readIfSound(file);
    const isTurn = recording?.kind === "http" && isModelCall(recording.request);
    // A callback that cannot handle one old recording must not hide the others.
    const identity = isTurn ? await identityOf(run, recording).catch(() => undefined) : undefined;
    const dialogue =
      isTurn && identity && (await storedDialogueOf(run, recording, identity).catch(() => undefined));

    this.#byDialogue.get(this.#digests.get(file) ?? "")?.delete(file);
    if (dialogue) this.add(run, file, recording, identity.stem, dialogue);
    else if (recording) this.#digests.set(file, undefined);
    // A file that is gone or damaged may be back for the next run.
    else this.#digests.delete(file);
  }
}

const known = new WeakMap<Catalog | Fork, Map<string, Sources>>();

export function sourcesOf({ catalog, session, fork }: Run): Sources {
  // A fork's dialogues leave out the model, so other runs cannot use them.
  const byFolder = getOrInsert(known, fork ?? catalog, () => new Map());
  return getOrInsert(byFolder, session.folder, () => new Sources());
}
