import * as z from "zod";
import { gatherDeltas } from "../core/deltas.js";
import {
  isEventStream,
  jsonResponse,
  type RecordedRequest,
  type RecordedResponse,
} from "../core/exchange.js";
import { asObject, canonicalJson, type Json, parseJson, stringsOf } from "../core/json.js";
import { eventsOf } from "../core/sse.js";
import { foldReply } from "../dialects/fold.js";
import { callbackFault, callUser, type Rules, type Sanitizable } from "../matching/rules.js";
import { notIdempotent, type ToolContent } from "../matching/tool-rules.js";
import {
  describeIssue,
  type Recording,
  requestSchema,
  responseSchema,
  toolResultShape,
} from "../store/format.js";
import { Echoes } from "./sanitized-values.js";
import { Secrets } from "./secrets.js";

/** The parts of a reply that an app may send back, one value for each way that it may have read them. */
function echoableParts(response: RecordedResponse): Json[] {
  const reply = foldReply(response);
  if (!reply) return [response.body.join("")];
  // The rest of a model's reply repeats the request, which the app has anyway.
  const generated = reply.output ?? reply.choices;
  if (generated === undefined) return [reply];
  const events = isEventStream(response) ? eventsOf(response.body) : [];
  const doneItems = events
    .filter(({ type }) => type === "response.output_item.done")
    .map(({ item }) => item ?? null);
  return [{ id: reply.id, generated }, doneItems];
}

function textsOf(recording: Recording): string[] {
  if (recording.kind === "tool") return stringsOf([recording.input ?? null, recording.output ?? null]);
  return [...stringsOf(recording.request.body), ...stringsOf(echoableParts(recording.response))];
}

const sanitizedSchema = z.object({ request: requestSchema, response: responseSchema.optional() });
const toolResultSchema = z.object(toolResultShape);

const TOOL = "TOOL";
const toolRequest = (name: string, input: Json | undefined): RecordedRequest => ({
  method: TOOL,
  path: name,
  body: input,
});

/** Makes one run's traffic safe to write and to match: echoed values, then `sanitize`, then secrets. */
export class Scrubber {
  readonly secrets: Secrets;
  readonly echoes = new Echoes();

  /** `earlier` gives the run's latest recordings. */
  constructor(
    private readonly rules: Rules,
    environmentSecrets: readonly string[],
    private readonly earlier: () => Recording[],
  ) {
    this.secrets = new Secrets(rules, environmentSecrets);
  }

  async request(request: RecordedRequest): Promise<RecordedRequest> {
    const prepared = this.#prepare(request);
    return this.secrets.request(
      this.rules.sanitize ? (await this.#sanitize({ request: prepared })).request : prepared,
    );
  }

  /** `scrubbed` is what `request()` gave on arrival, and is what is written, since the key was made from it. */
  async response(
    request: RecordedRequest,
    scrubbed: RecordedRequest,
    real: RecordedResponse,
  ): Promise<RecordedResponse> {
    const response = this.echoes.response(real);
    if (!this.rules.sanitize) return this.secrets.response(response);
    const gathered = isEventStream(response) ? gatherDeltas(response.body) : undefined;
    const whole = { ...response, body: gathered?.frames ?? response.body };
    const sanitized = await this.#sanitizeWritten({ request: this.#prepare(request), response: whole });
    if (sanitized.body.join("") !== whole.body.join("")) {
      const after = echoableParts(sanitized);
      const earlierTexts = (): string[] => [...stringsOf(scrubbed.body), ...this.earlier().flatMap(textsOf)];
      for (const [index, before] of echoableParts(whole).entries())
        this.echoes.learn(before, after[index], "reply", earlierTexts);
    }
    // Learned values may stand in the reply again, in places that `sanitize` did not think of.
    const body = gathered?.spread(sanitized.body) ?? sanitized.body;
    return this.secrets.response(this.echoes.response({ ...sanitized, body }));
  }

  async toolInput(name: string, input: Json | undefined): Promise<Json | undefined> {
    return (await this.request(toolRequest(name, input))).body;
  }

  /** `own` is `real` after the tool's own `sanitize`. The proxy's then sees it as a `TOOL` request and its reply. */
  async toolContent(name: string, real: ToolContent, own: ToolContent): Promise<ToolContent> {
    const input = await this.toolInput(name, own.input);
    let result: ToolContent = this.echoes.json({ output: own.output, error: own.error }, "result");
    if (this.rules.sanitize) {
      const written = await this.#sanitizeWritten({
        request: toolRequest(name, input),
        response: jsonResponse(200, result),
      });
      const parsed = asObject(parseJson(written.body.join("")));
      if (!toolResultSchema.safeParse(parsed).success)
        throw callbackFault("sanitize", `broke the result of the ${name} tool`);
      result = parsed as ToolContent;
    }
    const given = this.echoes.json(real.input, "input");
    const earlierTexts = (): string[] => [...stringsOf(given), ...this.earlier().flatMap(textsOf)];
    this.echoes.learn(real.output, result.output, "tool", earlierTexts);
    this.echoes.learn(real.error?.message, result.error?.message, "tool", earlierTexts);
    return { input, ...this.secrets.json(result) };
  }

  #prepare(request: RecordedRequest): RecordedRequest {
    // Credentials are learned first, because `sanitize` may remove the field and leave its echo in the reply.
    if (this.rules.sanitize) this.secrets.withoutCredentialFields(request);
    if (this.echoes.isEmpty || request.encoding === "base64") return request;
    if (request.method === TOOL) return { ...request, body: this.echoes.json(request.body, "input") };
    // A path names what an earlier reply created.
    const { path, body } = this.echoes.json({ path: request.path, body: request.body }, "request");
    return { ...request, path, body };
  }

  async #sanitize(recording: Sanitizable): Promise<Sanitizable> {
    const result = await callUser("sanitize", async () => {
      try {
        return await this.rules.sanitize?.(structuredClone(recording));
      } catch (error) {
        if (recording.response || !(error instanceof TypeError)) throw error;
        throw new Error(`${error.message} (when a request is looked up, the recording has no response yet)`);
      }
    });
    const checked = sanitizedSchema.safeParse(result);
    if (!checked.success)
      throw callbackFault("sanitize", `must return the recording (${describeIssue(checked.error)})`);
    return checked.data;
  }

  async #sanitizeWritten(recording: Required<Sanitizable>): Promise<RecordedResponse> {
    const once = await this.#sanitize(recording);
    if (!once.response) throw callbackFault("sanitize", "dropped the response");
    const twice = await this.#sanitize(once);
    if (canonicalJson({ ...twice }) !== canonicalJson({ ...once })) throw notIdempotent("sanitize");
    const lookedUp = await this.#sanitize({ request: recording.request });
    if (canonicalJson(lookedUp.request) !== canonicalJson(once.request)) {
      throw callbackFault(
        "sanitize",
        "must change a request in the same way with and without its response, because a lookup has none",
      );
    }
    return once.response;
  }
}
