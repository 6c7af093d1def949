import type { RespoolError } from "../../../core/errors.js";
import { responseBytes } from "../../../core/http/exchange.js";
import { withIntegersAsText, withPlainIntegersWithin } from "../../../core/json/long-integers.js";
import { asObject, asString, type JsonObject } from "../../../core/json/values.js";
import type { Traced } from "../../../core/recording.js";
import { pauseIfBusy } from "../../../core/system/pause.js";
import { withProgress } from "../../../core/system/progress.js";
import { dialectOf } from "../../../dialects/index.js";
import { readItems } from "../../../dialects/items/read.js";
import { exchangeOf, hasExactRequest } from "../../../dialects/traced/exchange.js";
import { parsed } from "../../../dialects/traced/messages.js";
import { type PersonalData, personalDataOf } from "../../../redaction/personal-data/index.js";
import { ToolExchanges } from "../../../replay/tools/tool-exchanges.js";
import { Bodies } from "../bodies.js";
import { feed } from "../feed.js";
import { badCassette } from "../limits.js";
import type { Staging } from "../staging.js";
import { callsIn, hasContent } from "./calls.js";
import { type Chained, chain } from "./chain.js";
import type { TraceFile } from "./framing.js";
import type { Lack } from "./lacks.js";
import type { Execution, TracedCall } from "./read-call.js";
import type { Span } from "./span.js";

export interface TraceReport {
  /** The model calls that were read, with those that the session held already. */
  calls: number;
  /** Those whose request the trace held exactly, so that they replay in `strict`. */
  exact: number;
  /** The results and failures of tools that became recordings of their own. */
  toolRuns: number;
  lacks: Partial<Record<Lack, number>>;
}

/** No client asks again after this status. */
const LOST_REPLY = { status: 410, message: "The trace that this call came from does not hold its reply." };

function noteLacks(call: TracedCall): void {
  const { prompt, reply, lacks, failure } = call;
  const isAnswered = reply.items.length > 0;
  const callsTool = readItems(reply.items, "output").some(
    (item) => item.kind === "call" && item.tool === "function",
  );
  // Instructions may be the whole question, unless the messages were there and have been cut.
  if (prompt.items.length === 0 && (prompt.instructions === undefined || lacks.has("truncated")))
    lacks.add("input");
  const isJoined = lacks.has("history") || lacks.has("link") || hasExactRequest(call);
  if (call.continuesResponse && !isJoined) lacks.add("earlier");
  if (callsTool && prompt.tools.length === 0) lacks.add("tools");
  if (!call.model) lacks.add("model");
  if (isAnswered && !call.usage) lacks.add("usage");
  if (call.span.start === undefined) lacks.add("time");
  // A model may have said nothing, but only its own reply can show that.
  if (isAnswered || failure || reply.isWhole) return;
  lacks.add("reply");
  call.failure = LOST_REPLY;
}

function nothingToImport(files: TraceFile[], calls: TracedCall[]): RespoolError {
  if (calls.length > 0)
    return badCassette(
      "Its model calls were traced without their messages",
      "Turn on the capture of content, as with OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true. If that goes to logs, import them with the spans into one --session.",
    );
  if (files.every(({ spans }) => spans.length === 0))
    return badCassette("It holds log records but no spans", "Import both files into one --session.");
  return badCassette(
    "None of its spans is a call to a model",
    "An agent's or a tool's span does not show what the model was sent. Instrument the model's client too.",
  );
}

class Stager {
  readonly report: TraceReport = { calls: 0, exact: 0, toolRuns: 0, lacks: {} };
  readonly #tools = new ToolExchanges();
  readonly #now = Date.now();
  /** The ids of the tool calls that failed, each with its trace's session. */
  readonly #failed = new Set<string>();

  constructor(
    private readonly staging: Staging,
    private readonly personal: PersonalData,
  ) {}

  async addAll({ calls, executions }: Chained): Promise<void> {
    const results = calls.flatMap(({ prompt }) => prompt.items.filter(({ output }) => output !== undefined));
    const answered = new Set(results.map(({ call_id }) => call_id));
    for (const call of withProgress("Importing calls", calls)) {
      await pauseIfBusy();
      await this.#addCall(call);
      for (const item of call.reply.items) {
        const execution = executions.get(item);
        if (execution?.error !== undefined) this.#failed.add(`${call.labels.session} ${item.call_id}`);
        // A result is usually in the next request. It gets a recording only if the tool failed, or no request holds it.
        if (execution && (execution.error !== undefined || !answered.has(item.call_id)))
          await this.#addExecution(execution, item);
      }
    }
  }

  #stage(file: string, { start, end, file: source }: Span, traced?: Traced): void {
    const { run, settings, staged } = this.staging;
    const note = settings.note || this.personal.text(run.scrubber.secrets.text(`Imported from ${source}`));
    const durationMs = start !== undefined && end !== undefined ? Math.max(0, Math.round(end - start)) : 0;
    const startedAt = start ?? this.#now + staged.length;
    this.staging.keep(file, { startedAt, durationMs, note, traced });
  }

  async #markOf({ id, format, lacks, labels, follows, prompt, provider }: TracedCall): Promise<Traced> {
    const hasFailed = ({ call_id, status, output }: JsonObject): boolean =>
      output !== undefined && (status === "failed" || this.#failed.has(`${labels.session} ${call_id}`));
    const failedCalls = prompt.items.filter(hasFailed).flatMap(({ call_id }) => asString(call_id) ?? []);
    // The app chose these values, so they are scrubbed as a tool's arguments are.
    const scrubbed = await this.staging.run.scrubber.toolInput(
      "trace",
      this.personal.json(withIntegersAsText(labels)),
    );
    const { session, user, metadata } = asObject(scrubbed) ?? {};
    return {
      format,
      id,
      provider: provider || undefined,
      lacks: lacks.size > 0 ? [...lacks].sort() : undefined,
      session: asString(session),
      user: asString(user),
      metadata: asObject(metadata),
      follows,
      failedCalls: failedCalls.length > 0 ? failedCalls : undefined,
    };
  }

  async #addCall(call: TracedCall): Promise<void> {
    if (!hasContent(call)) return this.staging.skip("noContent");
    noteLacks(call);
    const { url, ...real } = exchangeOf(call);
    const dialect = dialectOf(real.request);
    const request = this.personal.request(real.request, dialect);
    const response = this.personal.response(
      { ...real.response, body: real.response.body.map(withPlainIntegersWithin) },
      dialect,
    );
    const interaction = {
      method: request.method,
      url,
      request: {
        headers: Object.entries({ "content-type": "application/json", ...request.headers }),
        body: Buffer.from(withPlainIntegersWithin(JSON.stringify(request.body))),
      },
      status: response.status,
      response: { headers: Object.entries(response.headers), body: responseBytes(response) },
    };
    const fed = await feed(this.staging, interaction, new Bodies());
    if ("skipped" in fed) return this.staging.skip(fed.skipped);
    this.#stage(fed.file, call.span, await this.#markOf(call));
    this.report.calls++;
    if (hasExactRequest(call)) this.report.exact++;
    for (const lack of call.lacks) this.report.lacks[lack] = (this.report.lacks[lack] ?? 0) + 1;
  }

  async #addExecution({ span, name, output, error }: Execution, call: JsonObject): Promise<void> {
    if (output === undefined && error === undefined) return;
    const outcome = error === undefined ? { output } : { error: { message: error } };
    const text = withPlainIntegersWithin(JSON.stringify({ input: parsed(call.arguments), ...outcome }));
    const { input, ...result } = this.personal.json<JsonObject>(JSON.parse(text));
    const file = await this.staging.fileWrittenBy(async () => {
      const decision = await this.#tools.begin(this.staging.run, { name, input });
      if (decision.action === "run") await this.#tools.end({ ticket: decision.ticket, ...result, text });
    });
    if (!file) return;
    this.#stage(file, span);
    this.report.toolRuns++;
  }
}

/** Stages the traces of all `files`. They are read together, since a conversation may span files. */
export async function stageTraces(files: TraceFile[], staging: Staging): Promise<TraceReport> {
  const { calls, executions } = callsIn(files);
  if (!calls.some(hasContent)) throw nothingToImport(files, calls);
  const stager = new Stager(staging, await personalDataOf(staging.settings));
  await stager.addAll(chain(calls, executions));
  return stager.report;
}
