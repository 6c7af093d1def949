// In one run an answer belongs to one request, as it did when it was recorded. So no agent keeps another agent's answer.

import { RespoolError } from "../../core/errors.js";
import { isSameJson, type Json } from "../../core/json/values.js";
import type { HttpRecording } from "../../core/recording.js";
import { userMessagesIn } from "../../core/turn.js";
import { linksOf } from "../../dialects/index.js";
import { answerIdOf } from "../../runs/ending/accepted-originals.js";
import { perRun, type Run } from "../../runs/run.js";
import { fileName, stemOf, takeOf } from "../../store/names.js";
import { readRequest, setupOf } from "../../transcript/comparison/setup.js";

/** A file that has given its answer in this run. */
export interface Claim {
  file: string;
  label: string;
  /** Its answer was accepted, now or earlier, so it may turn out to be another request's. */
  isAccepted: boolean;
  /** For one that this run accepted, how far its request is from the one that had the answer. */
  distance?: number;
}

/** What the turns of one agent's conversation share when each sends its history. */
function agentOf({ request }: HttpRecording): Json {
  const reading = readRequest(request);
  return [setupOf(reading), userMessagesIn(reading.input)[0] ?? null];
}

class Claims {
  /** By answer, in the order of the calls. */
  readonly #claims = new Map<string, Claim>();
  readonly #files = new Set<string>();
  readonly #takenBack = new Set<string>();

  constructor(private readonly run: Run) {}

  on(answerId: string): Claim | undefined {
    return this.#claims.get(answerId);
  }

  /** Notes that a file has answered a call. `distance` is given when it was accepted for that call. */
  note(file: string, label: string, distance?: number): void {
    if (this.#files.has(file)) return;
    const recording = this.run.session.readIfSound(file);
    if (recording?.kind !== "http") return;
    this.#files.add(file);
    const isAccepted = distance !== undefined || recording.accepted !== undefined;
    const claim = { file, label, isAccepted, distance };
    const answerId = answerIdOf(recording);
    const rival = this.on(answerId);
    if (rival && !rival.isAccepted) {
      if (isAccepted) this.takeBack(claim, rival.file);
      return;
    }
    if (rival) this.takeBack(rival, file);
    this.#claims.delete(answerId);
    this.#claims.set(answerId, claim);
  }

  /** Removes an answer that was accepted for the wrong request, and fails the run. `owner` is the file that it belongs to. */
  takeBack(wrong: Claim, owner: string): void {
    if (this.#takenBack.has(wrong.file)) return;
    const { session } = this.run;
    for (const file of this.#withSequels(wrong)) {
      this.#takenBack.add(file);
      session.remove(file, { mayReturn: false });
    }
    const message =
      `${wrong.label} was given the answer in ${session.shown(owner)}, but another call of this run has a claim to it. ` +
      `Two agents must not share an answer, so ${session.shown(wrong.file)} has been removed.\n` +
      "To record the call, run again with --mode auto (or RESPOOL_MODE=auto).";
    this.run.fail(new RespoolError("miss", message), wrong.label);
  }

  /** The claim's file, its later takes, and the accepted turns that carried its conversation on. */
  #withSequels(wrong: Claim): Set<string> {
    const { session } = this.run;
    const first = session.readIfSound(wrong.file);
    if (first?.kind !== "http") return new Set();
    const files = new Set<string>();
    const stem = stemOf(wrong.file);
    for (let take = takeOf(wrong.file); session.stamp(fileName(stem, take)); take++) {
      const recording = session.readIfSound(fileName(stem, take));
      if (files.size > 0 && !(recording?.kind === "http" && recording.accepted)) break;
      files.add(fileName(stem, take));
    }
    const [agent, ids] = [agentOf(first), new Set(linksOf(first).ids)];
    const claims = [...this.#claims.values()];
    const later = claims.includes(wrong) ? claims.slice(claims.indexOf(wrong) + 1) : [];
    for (const { file, isAccepted } of later) {
      const recording = isAccepted ? session.readIfSound(file) : undefined;
      if (recording?.kind !== "http") continue;
      const links = linksOf(recording);
      if (!links.buildsOn.some((id) => ids.has(id)) && !isSameJson(agentOf(recording), agent)) continue;
      files.add(file);
      for (const id of links.ids) ids.add(id);
    }
    return files;
  }
}

export const claimsOf = perRun((run) => new Claims(run));
