import { setTimeout as sleep } from "node:timers/promises";
import { RespoolError } from "../../core/errors.js";
import { spellingOf } from "../../core/json/spelling.js";
import type { Recording, ToolResult } from "../../core/recording.js";
import { mayRunAgain } from "../../dialects/errors.js";
import { toolData } from "../../dialects/generic/index.js";
import { pinIfNeeded } from "../../dialects/identify-stored.js";
import { setUpResult } from "../../dialects/mcp/inferred.js";
import { isListing } from "../../dialects/mcp/messages.js";
import { fullAcknowledgement, isSubscription } from "../../dialects/mcp/subscriptions.js";
import type { Candidate, Identity } from "../../matching/identity.js";
import { rewriteJson } from "../../matching/rewrite.js";
import type { Call, FoundReply, LiveResult, Lookup, RecorderView, Variant } from "../../runs/call.js";
import { hasInferred, hiderOf, type ToolsInTraffic, toolsInTraffic } from "../../runs/extracted-traffic.js";
import type { Run } from "../../runs/run.js";
import { slugIn, slugOf } from "../../store/names.js";
import { summarizeTool } from "../../transcript/summary.js";
import { circumstancesOfTool } from "../circumstances.js";
import { findTake } from "../find-take.js";
import { asksErrorsAgain } from "../live/stored-errors.js";
import { DUE, isDue } from "../refresh.js";
import { forCaller, modelsCalls } from "./inferred.js";
import { keyExecution } from "./key-execution.js";
import type { ToolBegin, ToolEnd, ToolReplay } from "./tool-messages.js";
import { notePoll } from "./tool-polls.js";

/** The app's side of a tool's execution. */
export interface ToolCaller {
  replay(result: ToolReplay): void;
  /** Has the app run the tool. Nothing comes back when the run gives up on it. */
  run(abandoned: AbortSignal): Promise<ToolEnd | undefined>;
  stored(file: string): void;
}

const isSameResult = (a: ToolResult, b: ToolResult): boolean =>
  JSON.stringify([a.output, a.error]) === JSON.stringify([b.output, b.error]);

/** A tool's execution as a `Call`: where its recording is looked for, and what is stored of a live one. */
export class ToolExecutionCall implements Call {
  readonly kind = "tool";
  readonly dialect = toolData;
  readonly tag: string | undefined;
  readonly identity: Identity;
  readonly lookup: Lookup;
  /** The stored failure that the tool is being run again for. */
  #outage: ToolResult | undefined;
  /** It is read only for a call that has no recording of its own. */
  #traffic: ToolsInTraffic | undefined;

  constructor(
    private readonly run: Run,
    private readonly begun: ToolBegin,
    private readonly caller: ToolCaller,
    readonly label: string,
    readonly itself: Variant,
  ) {
    this.identity = itself.identity;
    this.tag = begun.tag;
    const { stem, variables } = this.identity;
    const circumstances = circumstancesOfTool(run, begun, this.identity);
    this.lookup = {
      kind: "tool",
      stem,
      variables,
      label,
      isStateful: false,
      circumstances,
      connection: begun.caller,
    };
  }

  async *variants(): AsyncGenerator<Variant> {
    const { run, begun, itself } = this;
    yield itself;
    const isSetUp = begun.remote?.method !== undefined;
    // Starting a server and listing its tools runs none of them, so the real one is asked where that is allowed.
    if (isSetUp ? run.policyFor(this.kind).goesLive : !hasInferred(run)) return;
    this.#traffic = await toolsInTraffic(run);
    const traffic = this.#traffic;
    if (!traffic || isSetUp) return;
    const hidden = (await hiderOf(run))?.json(begun.input, toolData) ?? begun.input;
    const inputs = [...new Set([begun.input, hidden])];
    for (const call of inputs.flatMap((input) => modelsCalls({ ...begun, input }, traffic))) {
      // A `key` in the config may not cope with every reading of the arguments.
      const variant = await keyExecution(run, call, true).catch(() => undefined);
      if (variant) yield { ...variant, real: itself.real };
    }
  }

  findNext(): FoundReply | undefined {
    const found = this.#findRecorded(this.lookup);
    if (found) this.#notePoll();
    return found;
  }

  find(candidates: readonly Candidate[]): FoundReply | undefined {
    const lookup = { ...this.lookup, isStateful: this.#notePoll() };
    return this.#findRecorded(lookup, candidates) ?? this.#findFallback(candidates) ?? this.#findSetUp();
  }

  /** Clients list an MCP server's tools on every turn, which is no poll. */
  #notePoll(): boolean {
    const { remote, caller } = this.begun;
    return !isListing(remote?.method) && notePoll(this.run, this.identity.stem, caller);
  }

  #findRecorded(lookup: Lookup, candidates?: readonly Candidate[]): FoundReply | undefined {
    const { run, label, tag, kind } = this;
    const { remote } = this.begun;
    const found = findTake(run, lookup, candidates, run.engine.executions);
    const recording = found?.stored;
    if (!found || recording?.kind !== "tool") return undefined;
    if (isDue(run, kind, recording)) return DUE;
    const serve = async (): Promise<void> => {
      const take = found.use();
      const { spelling } = recording;
      const rewriters = run.todaysValues.forReplay(recording, found.candidate.variables, toolData, true);
      const { output, error, notifications } = recording;
      const recorded = {
        input: recording.input,
        output,
        error,
        notifications,
        told: this.#traffic?.told.get(take.file),
      };
      const { input, told, ...result } = rewriters.reduce(rewriteJson, recorded);
      run.served({
        outcome: "replayed",
        label,
        take,
        tag,
        saved: { durationMs: recording.durationMs },
        recording: () => ({ ...recording, input, ...result }),
      });
      if (run.options.speed > 0) await sleep(recording.durationMs / run.options.speed);
      const putBack = run.scrubber.placeholders.forApp(toolData);
      const answer = recording.inferred ? forCaller(run, this.begun, result, told) : result;
      this.caller.replay({
        // An MCP client is told of no file, and a name that is safe to show takes a second reading.
        file: remote ? undefined : run.session.shown(take.file),
        ...(putBack ? rewriteJson(answer, putBack) : answer),
        ...(spelling && { spelling }),
      });
    };
    // An inferred failure is part of the conversation under test, and its tool may be one that must not run here.
    if (recording.inferred || !asksErrorsAgain(run, kind) || !mayRunAgain(recording)) return { serve };
    this.#outage = recording;
    // The app has its result from the tool itself, so an outage that goes on only uses the take up.
    const useUp = (): void =>
      run.served({ outcome: "replayed", label, tag, take: found.use(), recording: () => recording });
    return { serve: useUp, isProvisional: true };
  }

  #findFallback(candidates: readonly Candidate[]): FoundReply | undefined {
    const { run, label, tag } = this;
    const { name, input, fallback } = this.begun;
    // Once respool has recorded the call itself, the other recorder's result is the older one.
    const stems = [this.identity, ...candidates];
    if (!fallback || stems.some(({ stem }) => run.session.holds(stem))) return undefined;
    const { problem, file, ...result } = fallback;
    if (problem) throw new RespoolError("damaged_file", problem);
    const recording = (): Recording => {
      const content = run.scrubber.secrets.json({ input, ...result }, toolData);
      return run.complete({
        summary: summarizeTool(name, content.input, content),
        kind: "tool",
        toolName: name,
        ...content,
      });
    };
    return {
      serve: () => {
        run.served({ outcome: "replayed", label, tag, recording });
        this.caller.replay({ file, ...result });
      },
    };
  }

  #findSetUp(): FoundReply | undefined {
    const { run, label, tag } = this;
    const { remote } = this.begun;
    const result =
      remote &&
      (this.#assumedAcknowledgement() ?? (this.#traffic && setUpResult(remote, this.#traffic.offered)));
    if (!result) return undefined;
    return {
      serve: () => {
        run.served({ outcome: "derived", label, tag });
        this.caller.replay(result);
      },
    };
  }

  /** A session that has no recording of any subscription may be from release 0.2, and must go on replaying. */
  #assumedAcknowledgement(): ToolResult | undefined {
    const { run, begun, identity } = this;
    if (!isSubscription(begun.remote ?? {}) || run.policyFor(this.kind).goesLive) return undefined;
    const isRecorded = run.session.files().some((file) => slugIn(file) === slugOf(identity.stem));
    return isRecorded ? undefined : fullAcknowledgement(begun.input);
  }

  async *forward(recorder: RecorderView, abandoned: AbortSignal): AsyncGenerator<LiveResult> {
    const { run, identity } = this;
    const { name, input } = this.begun;
    const startedAt = Date.now();
    const end = await this.caller.run(abandoned);
    const durationMs = Date.now() - startedAt;
    if (!end || end.cancelled) return;
    if (end.problem && recorder.willStore) throw new RespoolError("unrecordable_tool", end.problem);
    const content = await run.scrubber.toolContent(
      name,
      { input, output: end.output, error: end.error, notifications: end.notifications },
      end.sanitized,
    );
    if (this.#outage && isSameResult(this.#outage, content)) return;
    const unpinned = {
      summary: summarizeTool(name, content.input, content),
      kind: "tool" as const,
      version: identity.version,
      variables: identity.variables,
      aliases: run.todaysValues.aliasesIn(() => JSON.stringify(content)),
      toolName: name,
      remote: await run.scrubber.remote(this.begun.remote),
      ...content,
      spelling: end.text ? spellingOf(content.output, end.text, "output") : undefined,
    };
    const pin = await pinIfNeeded({ ...unpinned, session: run.session.name }, identity.stem, run.rules);
    yield { content: { ...unpinned, ...pin }, durationMs };
    if (recorder.stored) this.caller.stored(run.session.shown(recorder.stored.file));
  }
}
