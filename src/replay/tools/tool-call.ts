import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { recentMap } from "../../core/collections.js";
import { RespoolError } from "../../core/errors.js";
import { spellingOf } from "../../core/json/spelling.js";
import { appends, isOff } from "../../core/modes.js";
import type { Recording, ToolResult } from "../../core/recording.js";
import { mayRunAgain } from "../../dialects/errors.js";
import { toolData } from "../../dialects/generic/index.js";
import { pinIfNeeded } from "../../dialects/identify-stored.js";
import { setUpResult } from "../../dialects/mcp/inferred.js";
import { fullAcknowledgement, isSubscription } from "../../dialects/mcp/subscriptions.js";
import { type Candidate, type Identity, identifyTool } from "../../matching/identity.js";
import { rewriteJson } from "../../matching/rewrite.js";
import { applyToolKey, toolRulesOf } from "../../matching/tool-rules.js";
import { toolRequest } from "../../redaction/scrubber.js";
import type { Secrets } from "../../redaction/secrets.js";
import type { Call, FoundReply, LiveResult, Lookup, RecorderView, Variant } from "../../runs/call.js";
import type { ToolsInTraffic } from "../../runs/extracted-traffic.js";
import type { Run } from "../../runs/run.js";
import { slugIn, slugOf } from "../../store/names.js";
import { summarizeTool } from "../../transcript/summary.js";
import { captureTool } from "../capture/tool-call.js";
import { circumstancesOfTool } from "../circumstances.js";
import { findTake } from "../find-take.js";
import { asksErrorsAgain } from "../live/stored-errors.js";
import { DUE, isDue } from "../refresh.js";
import { serveCall } from "../serve-call.js";
import { forCaller, modelsCalls } from "./inferred.js";
import type { ToolBegin, ToolDecision, ToolEnd, ToolReplay } from "./tool-messages.js";
import { notePoll } from "./tool-polls.js";

/** The app's side of a tool's execution. */
interface ToolCaller {
  replay(result: ToolReplay): void;
  /** Has the app run the tool. Nothing comes back when the run gives up on it. */
  run(abandoned: AbortSignal): Promise<ToolEnd | undefined>;
  stored(file: string): void;
}

/** Two servers of one name would be served each other's recordings. */
function nameClash(
  run: Run,
  { remote, fingerprint }: Pick<ToolBegin, "remote" | "fingerprint">,
): string | undefined {
  if (!remote || !fingerprint) return undefined;
  const first = run.mcpServers.get(remote.server) ?? fingerprint;
  run.mcpServers.set(remote.server, first);
  if (first === fingerprint) return undefined;
  return `Two MCP servers differ only in their environment or credentials, so both are ${remote.server}. Give each a name: respool mcp --name NAME.`;
}

function identifyExecution(run: Run, begun: ToolBegin): Promise<Variant> {
  run.scrubber.secrets.declare(begun.secrets ?? []);
  run.format1.learnEnvironment(begun.key1Values);
  const problem = begun.problem ?? nameClash(run, begun);
  if (problem && !isOff(run.options.toolMode)) throw new RespoolError("unrecordable_tool", problem);
  return keyExecution(run, begun);
}

async function keyExecution(
  run: Run,
  { name, input, ...given }: ToolBegin,
  inferred?: true,
): Promise<Variant> {
  const { key, version } = toolRulesOf(run.rules, name);
  const unset = { key: given.key === undefined ? key : undefined, version: given.version ?? version };
  const configured = await applyToolKey(name, unset, input ?? null, {
    toolName: name,
    session: run.session.name,
  });
  const counted = [given.key, configured.key, input].find((value) => value !== undefined);
  const stored = { version: configured.version, inferred };
  const identityWith = async (secrets?: Secrets): Promise<Identity> =>
    identifyTool(name, await run.scrubber.toolInput(name, counted, secrets), toolData, run.rules, {
      ...stored,
      remote: await run.scrubber.remote(given.remote, secrets),
    });
  return { real: toolRequest(name, counted), identity: await identityWith(), identityWith };
}

const isSameResult = (a: ToolResult, b: ToolResult): boolean =>
  JSON.stringify([a.output, a.error]) === JSON.stringify([b.output, b.error]);

class ToolExecutionCall implements Call {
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
    this.lookup = { kind: "tool", stem, variables, label, isStateful: false, circumstances };
  }

  async *variants(): AsyncGenerator<Variant> {
    const { run, begun, itself } = this;
    yield itself;
    const isSetUp = begun.remote?.method !== undefined;
    // Starting a server and listing its tools runs none of them, so the real one is asked where that is allowed.
    if (isSetUp ? run.policyFor(this.kind).goesLive : !run.extracted.hasInferred) return;
    this.#traffic = await run.extracted.tools();
    const traffic = this.#traffic;
    if (!traffic || isSetUp) return;
    const hidden = (await run.extracted.hider())?.json(begun.input, toolData) ?? begun.input;
    const inputs = [...new Set([begun.input, hidden])];
    for (const call of inputs.flatMap((input) => modelsCalls({ ...begun, input }, traffic))) {
      // A `key` in the config may not cope with every reading of the arguments.
      const variant = await keyExecution(run, call, true).catch(() => undefined);
      if (variant) yield { ...variant, real: itself.real };
    }
  }

  find(candidates: readonly Candidate[]): FoundReply | undefined {
    return this.#findRecorded(candidates) ?? this.#findFallback(candidates) ?? this.#findSetUp();
  }

  #findRecorded(candidates: readonly Candidate[]): FoundReply | undefined {
    const { run, label, tag, kind } = this;
    const { stem } = this.identity;
    const { remote, caller } = this.begun;
    // Clients list an MCP server's tools on every turn, which is no poll.
    const isPoll = !remote?.method?.endsWith("/list") && notePoll(run, stem, caller);
    const lookup = { ...this.lookup, isStateful: isPoll, connection: caller };
    const found = findTake(run, lookup, candidates, (file) => run.executions(run.session, file));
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

const MAX_CAPTURING = 10_000;

/** Takes tool executions down the path of every call. The tool runs in the app, between `begin` and `end`. */
export class ToolExchanges {
  readonly #running = new Map<string, (end: ToolEnd) => Promise<{ file?: string }>>();
  /** An app that dies in the middle of a tool never ends it, and a capture outlasts many such apps. */
  readonly #capturing = recentMap<string, (end: ToolEnd) => void>(MAX_CAPTURING);

  async begin(run: Run, begun: ToolBegin): Promise<ToolDecision> {
    if (appends(run.options.toolMode)) {
      const ticket = randomUUID();
      this.#capturing.set(ticket, captureTool(run, begun));
      return { action: "run", ticket, mode: run.options.toolMode };
    }
    return new Promise((answer, fail) => {
      const ended: { file?: string } = {};
      const caller: ToolCaller = {
        replay: (result) => answer({ action: "replay", ...result }),
        run: (abandoned) => {
          const ticket = randomUUID();
          answer({ action: "run", ticket, mode: run.options.toolMode });
          return this.#awaitEnd(ticket, abandoned, () => served.then(() => ended));
        },
        stored: (file) => Object.assign(ended, { file }),
      };
      const { name, remote } = begun;
      const label = remote ? `${name} of MCP server ${remote.server}` : `tool ${name}`;
      const served: Promise<void> = serveCall(
        run,
        label,
        async () => new ToolExecutionCall(run, begun, caller, label, await identifyExecution(run, begun)),
      );
      served.catch(fail);
    });
  }

  /** Returns the file that now holds the execution, if any. */
  async end(end: ToolEnd): Promise<{ file?: string }> {
    this.#capturing.get(end.ticket)?.(end);
    if (this.#capturing.delete(end.ticket)) return {};
    const finish = this.#running.get(end.ticket);
    if (finish) return finish(end);
    throw new RespoolError(
      "unknown_ticket",
      "No tool is running under this ticket. Await every tool before its run ends.",
      404,
    );
  }

  #awaitEnd(
    ticket: string,
    abandoned: AbortSignal,
    outcome: () => Promise<{ file?: string }>,
  ): Promise<ToolEnd | undefined> {
    return new Promise<ToolEnd | undefined>((resolve) => {
      abandoned.addEventListener("abort", () => resolve(undefined));
      this.#running.set(ticket, (end) => {
        resolve(end);
        return outcome();
      });
    }).finally(() => this.#running.delete(ticket));
  }
}
