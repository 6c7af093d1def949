import type { Settings } from "../../config/settings.js";
import type { Evidence } from "../../core/evidence.js";
import type { HttpRecording, Recording, ToolRecording } from "../../core/recording.js";
import { dialectOf } from "../../dialects/index.js";
import { objectMarks } from "../../dialects/server-objects.js";
import { identifyRequest } from "../../matching/identity.js";
import { applyToolKey, toolRulesOf } from "../../matching/tool-rules.js";
import { Engine } from "../../runs/engine.js";
import type { Run } from "../../runs/run.js";
import { type Rescrubbed, Rescrubber } from "../rekey/rescrub.js";

/** Keeps only the evidence about secrets. A test has other hosts and credentials, and lacks other users' writes. */
const portable = ({ secrets, fromEnvironment }: Evidence = {}): Evidence | undefined =>
  secrets && { secrets, fromEnvironment };

/**
 * Gives copies the keys that a run would look for under today's config, if it made just these calls in this order.
 * The source's own digests of server state will not do, since each replica of a service saw only a part of it.
 */
export class Rekeyer {
  readonly #rescrubber: Rescrubber;
  /** It only keeps track of the server's state, and serves no call. */
  readonly #run: Run;

  constructor(
    private readonly settings: Settings,
    private readonly session: string,
  ) {
    this.#rescrubber = new Rescrubber(settings);
    this.#run = new Engine(settings).open({ session, mode: "strict" });
  }

  /** A recording of format 1 keeps its key unless it `upgrades`. */
  async apply(stored: Recording, upgrades: boolean): Promise<Rescrubbed> {
    const copy = {
      ...stored,
      session: this.session,
      extracted: true as const,
      evidence: portable(stored.evidence),
    };
    if (copy.respool === 1 && !upgrades) return this.#rescrubber.apply(copy);
    return copy.kind === "http" ? this.#http(copy, upgrades) : this.#tool(copy, upgrades);
  }

  async #tool(copy: ToolRecording, upgrades: boolean): Promise<Rescrubbed> {
    const { toolName, session, input = null } = copy;
    const rule = { version: toolRulesOf(this.settings, toolName).version };
    const { version = copy.version } = await applyToolKey(toolName, rule, input, { toolName, session });
    return this.#rescrubber.apply({ ...copy, version }, upgrades);
  }

  async #http(copy: HttpRecording, upgrades: boolean): Promise<Rescrubbed> {
    const { objects } = this.#run;
    const dialect = dialectOf(copy.request);
    const state = this.#run.stateOf(dialect);
    const held = state?.historyDigest?.(copy.request);
    const today = await identifyRequest(copy.request, dialect, this.settings, {
      historyDigest: held,
      objectsNamed: objects.namedBy(copy.request, dialect),
    });
    const keyed = await this.#rescrubber.apply(
      { ...copy, version: today.version, conversation: { held }, objects: { seen: today.objects } },
      upgrades,
    );

    const recording = keyed.recording as HttpRecording;
    const { request, response } = recording;
    const identity = { ...today, stem: keyed.stem ?? today.stem };
    const marks = state?.marksFor?.(recording, identity);
    recording.conversation = copy.conversation?.stub ? { ...copy.conversation, ...marks } : marks;
    recording.objects = objectMarks(recording, dialect, identity);
    objects.note(request, () => response, recording, dialect);
    state?.note({ request, response: () => response, marks, take: { file: identity.stem }, how: "replayed" });
    return keyed;
  }
}
