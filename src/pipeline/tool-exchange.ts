import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { RespoolError } from "../core/errors.js";
import { type Identity, identifyTool } from "../matching/identity.js";
import { rewriteJson } from "../matching/rewrite.js";
import { applyToolKey, applyToolSanitize } from "../matching/tool-rules.js";
import type { ToolRecording } from "../store/format.js";
import { fileName } from "../store/names.js";
import { identifyStored, toolRulesOf } from "./identify-stored.js";
import { explainMiss } from "./miss.js";
import { replays } from "./options.js";
import { findTake } from "./playback.js";
import type { Run } from "./run.js";
import { summarizeTool } from "./summary.js";
import type { Reservation } from "./takes.js";
import type { Fallback, ToolCall, ToolDecision, ToolEnd } from "./tool-messages.js";

export { type ToolCall, type ToolEnd, toolCallSchema, toolEndSchema } from "./tool-messages.js";

interface Execution {
  run: Run;
  call: ToolCall;
  identity: Identity;
  startedAt: number;
  reservation?: Reservation;
  abandon(): void;
}

function replayFallback(
  run: Run,
  { name, input, tag }: ToolCall,
  { problem, file, ...result }: Fallback,
): ToolDecision {
  if (problem) throw new RespoolError("damaged_file", problem);
  const recording = (): ToolRecording => {
    const content = run.scrubber.secrets.json({ input, ...result });
    const heading = run.heading(summarizeTool(name, content.input, content), Date.now(), 0);
    return { ...heading, kind: "tool", toolName: name, ...content };
  };
  run.served({ outcome: "replayed", what: `tool ${name}`, tag, recording });
  return { action: "replay", file, ...result };
}

/** Tool executions in the pipeline. The tool runs in the app, between `begin` and `end`. */
export class ToolExchanges {
  readonly #running = new Map<string, Execution>();

  async begin(run: Run, call: ToolCall): Promise<ToolDecision> {
    const what = `tool ${call.name}`;
    const mode = run.options.toolMode;
    let miss: RespoolError;
    try {
      run.scrubber.secrets.learn(call.secrets ?? []);
      if (call.problem && mode !== "off") throw new RespoolError("unrecordable_tool", call.problem);
      const identity = await this.#identify(run, call);
      const lookup = { stem: identity.stem, what, stateful: false };
      const recording = replays(mode)
        ? findTake(run, lookup, mode, (file) => run.session.read(file))
        : undefined;
      if (recording?.kind === "tool") return await this.#replay(run, call, identity, recording);
      // Once respool has recorded the call itself, the other recorder's result is the older one.
      if (call.fallback && replays(mode) && !run.session.stamp(fileName(identity.stem, 1)))
        return replayFallback(run, call, call.fallback);
      if (mode !== "strict") return { action: "run", ticket: this.#start(run, call, identity), mode };
      miss = await explainMiss(run, identity, what);
    } catch (error) {
      throw run.fail(error, what);
    }
    throw miss;
  }

  /** Returns the file that now holds the execution, if any. */
  async end({ ticket, problem, sanitized, output, error, cancelled }: ToolEnd): Promise<{ file?: string }> {
    const execution = this.#running.get(ticket);
    if (!execution) {
      throw new RespoolError(
        "unknown_ticket",
        "No tool is running under this ticket. Await every tool before its run ends.",
        404,
      );
    }
    const { run, call, identity, startedAt, reservation } = execution;
    const durationMs = Date.now() - startedAt;
    const what = `tool ${call.name}`;
    try {
      if (cancelled) return {};
      if (problem && reservation) throw new RespoolError("unrecordable_tool", problem);
      const real = { input: call.input, output, error };
      const { sanitize } = toolRulesOf(run.engine.rules, call.name);
      const own = sanitized ?? (sanitize ? await applyToolSanitize(call.name, sanitize, real) : real);
      const content = await run.scrubber.toolContent(call.name, real, own);
      const recording: ToolRecording = {
        ...run.heading(summarizeTool(call.name, content.input, content), startedAt, durationMs),
        kind: "tool",
        version: identity.version,
        variables: identity.variables,
        aliases: run.rebinding.aliasesIn(() => JSON.stringify(content)),
        toolName: call.name,
        ...content,
      };
      const again = await identifyStored(recording, run.engine.rules).catch(() => undefined);
      if (again?.stem !== identity.stem) {
        recording.pinned = true;
        // Its variables may be among what `sanitize` took out.
        const written = JSON.stringify(content);
        const kept = (value: string): string =>
          written.includes(JSON.stringify(value).slice(1, -1)) ? value : "";
        recording.variables &&= Object.fromEntries(
          Object.entries(recording.variables).map(([name, values]) => [name, values.map(kept)]),
        );
      }
      reservation?.publish(recording);
      const take = reservation?.take;
      run.served({
        outcome: take ? "recorded" : "passed",
        what,
        take,
        tag: call.tag,
        recording: () => recording,
      });
      return { file: take && run.session.shown(take.file) };
    } catch (failure) {
      throw run.fail(failure, what);
    } finally {
      execution.abandon();
    }
  }

  async #identify(run: Run, call: ToolCall): Promise<Identity> {
    const { name } = call;
    const { rules } = run.engine;
    const { key, version } = toolRulesOf(rules, name);
    const unset = { key: call.key === undefined ? key : undefined, version: call.version ?? version };
    const configured = await applyToolKey(name, unset, call.input ?? null, {
      toolName: name,
      session: run.session.name,
    });
    const counted = [call.key, configured.key, call.input].find((value) => value !== undefined);
    return identifyTool(name, await run.scrubber.toolInput(name, counted), rules, {
      version: configured.version,
    });
  }

  async #replay(
    run: Run,
    call: ToolCall,
    identity: Identity,
    recording: ToolRecording,
  ): Promise<ToolDecision> {
    const take = run.takes.replay(identity.stem);
    const todaysValues = run.rebinding.forReplay(recording, identity.variables, true);
    const recorded = { input: recording.input, output: recording.output, error: recording.error };
    const { input, ...result } = todaysValues ? rewriteJson(recorded, todaysValues) : recorded;
    const what = `tool ${call.name}`;
    run.served({
      outcome: "replayed",
      what,
      take,
      tag: call.tag,
      saved: recording,
      recording: () => ({ ...recording, input, ...result }),
    });
    if (run.options.speed > 0) await sleep(recording.durationMs / run.options.speed);
    return { action: "replay", file: run.session.shown(take.file), ...result };
  }

  #start(run: Run, call: ToolCall, identity: Identity): string {
    const ticket = randomUUID();
    const mode = run.options.toolMode;
    const reservation = mode === "off" ? undefined : run.takes.reserve(identity.stem, mode === "record");
    const abandon = (): void => {
      this.#running.delete(ticket);
      run.work.delete(execution);
      reservation?.release();
    };
    const execution: Execution = { run, call, identity, startedAt: Date.now(), reservation, abandon };
    this.#running.set(ticket, execution);
    run.work.add(execution);
    return ticket;
  }
}
