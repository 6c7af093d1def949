import * as z from "zod";
import { MIN_SECRET_LENGTH } from "../core/credentials.js";
import { type Dialect, type Route, repeatablePartsOf } from "../core/dialect.js";
import { describeIssue } from "../core/errors.js";
import {
  jsonResponse,
  type RecordedRequest,
  type RecordedResponse,
  TOOL_METHOD,
} from "../core/http/exchange.js";
import { asObject, canonicalJson, type Json, leavesOf, parseJson, stringsOf } from "../core/json/values.js";
import {
  type Recording,
  type Remote,
  requestSchema,
  responseSchema,
  toolResultShape,
} from "../core/recording.js";
import { gatherText } from "../core/streamed-text.js";
import { Placeholders } from "../matching/placeholders.js";
import { rewriteJson } from "../matching/rewrite.js";
import { callbackError, callUser, type Rules, type Sanitizable } from "../matching/rules.js";
import { applyToolSanitize, notIdempotent, type ToolContent, toolRulesOf } from "../matching/tool-rules.js";
import { formsOf } from "./blanks.js";
import { replyWithHiddenContext, withHiddenContext } from "./context-tokens.js";
import { namedSecrets } from "./named-secrets.js";
import { plainFormOf } from "./plain-passwords.js";
import { SanitizedValues } from "./sanitized-values.js";
import type { Secrets, WasShown } from "./secrets.js";

const SANITIZED_IN_CAPTURE = 2000;

/** The name under which `sanitize` sees a client's answers to an MCP server. A rule for one tool's arguments skips it. */
const ANSWERS = "mcp/inputResponses";

const sanitizedSchema = z.object({ request: requestSchema, response: responseSchema.optional() });
const toolResultSchema = z.object(toolResultShape);

export const toolRequest = (name: string, input: Json | undefined): RecordedRequest => ({
  method: TOOL_METHOD,
  path: name,
  body: input,
});

/** The digits of long integers are kept beside the body, and must go when their number does. */
function withoutLostIntegers(request: RecordedRequest): RecordedRequest {
  if (!request.exactIntegers) return request;
  const numbers = new Set(leavesOf(request.body).map((leaf) => typeof leaf === "number" && Math.abs(leaf)));
  const kept = request.exactIntegers.filter((digits) => numbers.has(Number(digits)));
  return { ...request, exactIntegers: kept.length ? kept : undefined };
}

/** Makes one run's traffic safe to write and to match: values that were sanitized before, then `sanitize`, then secrets. */
export class Scrubber {
  readonly secrets: Secrets;
  readonly placeholders = new Placeholders();

  /** `earlier` gives the run's latest recordings. */
  constructor(
    private readonly rules: Rules,
    secrets: Secrets,
    private readonly dialectOf: (route: Route) => Dialect,
    private readonly earlier: () => Recording[],
    readonly sanitized = new SanitizedValues(),
    /** Another replica may have hidden something earlier in a captured dialogue, so a capture keeps no tokens. */
    private readonly isCapture = false,
  ) {
    this.secrets = secrets.forRun(this.placeholders);
  }

  /** A captured call numbers its secrets by itself, so that it is written alike whichever replica serves it. */
  forOneCall(): Scrubber {
    this.sanitized.keepLatest(SANITIZED_IN_CAPTURE);
    return new Scrubber(this.rules, this.secrets, this.dialectOf, () => [], this.sanitized, true);
  }

  async request(
    request: RecordedRequest,
    secrets = this.secrets,
    dialect = this.dialectOf(request),
  ): Promise<RecordedRequest> {
    return withHiddenContext(secrets.request(await this.unredacted(request), dialect), this.isCapture);
  }

  /** All but the last step, for key 1, which redacts in its own way. Never to be written or shown. */
  async unredacted(request: RecordedRequest): Promise<RecordedRequest> {
    const prepared = this.#prepare(request);
    return withoutLostIntegers(
      this.rules.sanitize ? (await this.#sanitize({ request: prepared })).request : prepared,
    );
  }

  /** `scrubbed` is what `request()` gave on arrival, and is what is written, since the key was made from it. */
  async response(
    request: RecordedRequest,
    scrubbed: RecordedRequest,
    real: RecordedResponse,
  ): Promise<RecordedResponse> {
    const written = { request: scrubbed, response: await this.#response(request, scrubbed, real) };
    return replyWithHiddenContext({ request, response: real }, written, this.isCapture);
  }

  async #response(
    request: RecordedRequest,
    scrubbed: RecordedRequest,
    real: RecordedResponse,
  ): Promise<RecordedResponse> {
    const dialect = this.dialectOf(request);
    const response = this.sanitized.response(real, dialect);
    const wasShown = this.#shownBefore(scrubbed.body);
    if (!this.rules.sanitize) return this.secrets.response(response, dialect, wasShown);
    const gathered = gatherText(response, dialect);
    const whole = { ...response, body: gathered.body };
    const sanitized = await this.#sanitizeWritten({ request: this.#prepare(request), response: whole });
    if (sanitized.body.join("") !== whole.body.join("")) {
      const after = repeatablePartsOf(sanitized, dialect);
      const earlierTexts = (): string[] => [...stringsOf(scrubbed.body), ...this.#earlierTexts()];
      for (const [index, before] of repeatablePartsOf(whole, dialect).entries())
        this.sanitized.learn(before, after[index], dialect, earlierTexts);
    }
    // Learned values may stand in the reply again, in places that `sanitize` did not think of.
    const body = gathered.spread(sanitized.body);
    return this.secrets.response(this.sanitized.response({ ...sanitized, body }, dialect), dialect, wasShown);
  }

  async toolInput(name: string, input: Json | undefined, secrets?: Secrets): Promise<Json | undefined> {
    return (await this.request(toolRequest(name, input), secrets)).body;
  }

  /**
   * The tool's own `sanitize` goes first: `byApp` is its result where the app ran it. The proxy's then sees the
   * execution as a `TOOL` request and its reply.
   */
  async toolContent(name: string, real: ToolContent, byApp?: ToolContent): Promise<ToolContent> {
    const { sanitize } = toolRulesOf(this.rules, name);
    const own = byApp ?? (sanitize ? await applyToolSanitize(name, sanitize, real) : real);
    const input = await this.toolInput(name, own.input);
    const dialect = this.dialectOf(toolRequest(name, input));
    let result: ToolContent = this.sanitized.json(
      { output: own.output, error: own.error, notifications: real.notifications },
      "result",
      dialect,
    );
    if (this.rules.sanitize) {
      const written = await this.#sanitizeWritten({
        request: toolRequest(name, input),
        response: jsonResponse(200, result),
      });
      const parsed = asObject(parseJson(written.body.join("")));
      if (!toolResultSchema.safeParse(parsed).success)
        throw callbackError("sanitize", `broke the result of the ${name} tool`);
      result = parsed as ToolContent;
    }
    const given = this.sanitized.json(real.input, "input", dialect);
    const earlierTexts = (): string[] => [...stringsOf(given), ...this.#earlierTexts()];
    this.sanitized.learn(real.output, result.output, dialect, earlierTexts);
    this.sanitized.learn(real.error?.message, result.error?.message, dialect, earlierTexts);
    // What `sanitize` took out of the result may stand in a notification too.
    const notifications = this.sanitized.json(result.notifications, "result", dialect);
    this.secrets.learnIssued(
      [result.output ?? null, result.error?.message ?? null],
      this.#shownBefore(input),
    );
    return { input, ...this.secrets.json({ ...result, notifications }, dialect) };
  }

  async remote(remote: Remote | undefined, secrets = this.secrets): Promise<Remote | undefined> {
    if (!remote) return undefined;
    const dialect = this.dialectOf(toolRequest(remote.server, undefined));
    const { inputResponses, ...rest } = this.sanitized.json(remote.context, "input", dialect);
    // A user may have typed anything into an answer, so answers are cleaned as a tool's arguments are.
    if (inputResponses) secrets.learnPlainPasswords(inputResponses);
    const answers = inputResponses && (await this.toolInput(ANSWERS, inputResponses, secrets));
    return {
      ...remote,
      context: { ...secrets.json(rest, dialect), ...(answers !== undefined && { inputResponses: answers }) },
    };
  }

  /** The forms of a written request's secrets. A password that the app's data names needs none: any machine finds it. */
  formsOf(hidden: readonly string[], written: RecordedRequest): string[] {
    const dialect = this.dialectOf(written);
    const putBack = dialect.credentials.areNamed && this.placeholders.forApp(dialect);
    const named = putBack ? namedSecrets(rewriteJson(written.body ?? null, putBack), "argument") : [];
    const isNamed = (secret: string): boolean =>
      secret.length < MIN_SECRET_LENGTH && named.some(({ value }) => value === secret);
    const forms = formsOf(
      hidden.filter((secret) => !isNamed(secret)),
      (value) => this.secrets.knows(value),
    );
    const words = hidden.filter((secret) => this.secrets.isPlainPassword(secret));
    return [...forms, ...new Set(words.map(plainFormOf).sort())];
  }

  /** A stored recording as this run would have redacted it. The run's own numbering is not touched. */
  stored(recording: Recording): Recording {
    return this.secrets.forReader(new Placeholders()).recording(recording, this.dialectOf);
  }

  #shownBefore(request: Json | undefined): WasShown {
    let texts: string[] | undefined;
    return (value) => {
      texts ??= stringsOf([
        request ?? null,
        ...this.earlier().map((one) => (one.kind === "tool" ? one.input : one.request.body) ?? null),
      ]);
      return texts.some((text) => text.includes(value));
    };
  }

  #earlierTexts(): string[] {
    return this.earlier().flatMap((recording) => {
      if (recording.kind === "tool") return stringsOf([recording.input ?? null, recording.output ?? null]);
      const { request, response } = recording;
      return stringsOf([request.body ?? null, repeatablePartsOf(response, this.dialectOf(request))]);
    });
  }

  #prepare(request: RecordedRequest): RecordedRequest {
    const dialect = this.dialectOf(request);
    // Credentials are learned first, because `sanitize` may remove the field and leave its echo in the reply.
    if (this.rules.sanitize) this.secrets.learnFrom(request, dialect);
    if (this.sanitized.isEmpty || request.encoding === "base64") return request;
    if (request.method === TOOL_METHOD)
      return { ...request, body: this.sanitized.json(request.body, "input", dialect) };
    // A path names what an earlier reply created.
    const { path, body } = this.sanitized.json(
      { path: request.path, body: request.body },
      "request",
      dialect,
    );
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
      throw callbackError("sanitize", `must return the recording (${describeIssue(checked.error)})`);
    return checked.data;
  }

  async #sanitizeWritten(recording: Required<Sanitizable>): Promise<RecordedResponse> {
    const once = await this.#sanitize(recording);
    if (!once.response) throw callbackError("sanitize", "dropped the response");
    const twice = await this.#sanitize(once);
    if (canonicalJson({ ...twice }) !== canonicalJson({ ...once })) throw notIdempotent("sanitize");
    const lookedUp = await this.#sanitize({ request: recording.request });
    if (canonicalJson(lookedUp.request) !== canonicalJson(once.request)) {
      throw callbackError(
        "sanitize",
        "must change a request in the same way with and without its response, because a lookup has none",
      );
    }
    return once.response;
  }
}
