import { isDeepStrictEqual } from "node:util";
import { type RecordedRequest, type RecordedResponse, routeLabel } from "../core/http/exchange.js";
import { CANDIDATE_TAG, type HttpRecording, JUDGE_TAG } from "../core/recording.js";
import { dialectOf, keyedAs } from "../dialects/index.js";
import { withWordings } from "../dialects/items/tool-results.js";
import { objectMarks } from "../dialects/server-objects.js";
import type { ListedDialect, ServerState } from "../dialects/server-state.js";
import type { Candidate, Identity } from "../matching/identity.js";
import { ignoresStream } from "../matching/rules.js";
import type {
  ApiLookup,
  Call,
  Client,
  FoundReply,
  HttpContent,
  Incoming,
  LiveResult,
  RecorderView,
} from "../runs/call.js";
import { hiderOf, wordingsOf } from "../runs/extracted-traffic.js";
import type { Run } from "../runs/run.js";
import { summarizeHttp } from "../transcript/summary.js";
import { candidates } from "./candidates.js";
import { circumstancesOf } from "./circumstances.js";
import { type KeyedRequest, keyRequest } from "./key-request.js";
import { LiveCall } from "./live/live-call.js";
import { adviseIgnoringStream } from "./other-styles.js";
import { findRecorded, sendResponse } from "./playback.js";
import { stubbedReply } from "./stubbed-reply.js";
import { swapped, withHeldIds, withRecordedIds } from "./swapped-ids.js";

/** An API call over HTTP or a WebSocket, or from an import. */
export class ApiCall implements Call {
  readonly kind = "http";
  readonly label: string;
  readonly tag: string | undefined;
  readonly userAgent: string | undefined;
  /** As the app sent it. */
  readonly real: RecordedRequest;
  /** As it is written. */
  readonly request: RecordedRequest;
  readonly dialect: ListedDialect;
  readonly identity: Identity;
  readonly lookup: ApiLookup;
  readonly #state: ServerState | undefined;

  private constructor(
    readonly run: Run,
    readonly incoming: Incoming,
    readonly client: Client,
    /** With the ids that the app holds. */
    private readonly sent: RecordedRequest,
    readonly itself: KeyedRequest,
  ) {
    const { real, request, dialect, identity } = itself;
    this.real = real;
    this.request = request;
    this.dialect = dialect;
    this.identity = identity;
    this.label = routeLabel(request);
    this.tag = incoming.tag;
    this.userAgent = incoming.headers["user-agent"]?.toString();
    this.#state = run.stateOf(dialect);
    this.lookup = {
      kind: "http",
      stem: identity.stem,
      variables: identity.variables,
      label: this.label,
      dialect,
      circumstances: circumstancesOf(run, incoming, real, request, identity),
      isStateful: dialect.effects.isStateful(request),
      leansOnServerState: dialect.effects.leansOnServerState?.(request) ?? false,
    };
  }

  static async identify(
    run: Run,
    incoming: Incoming,
    sent: RecordedRequest,
    client: Client,
  ): Promise<ApiCall> {
    // What opens a conversation hands out the recorded id as it is, so that no two workers hold the same.
    const ids = dialectOf(sent).effects.leansOnServerState?.(sent) ? run.todaysValues.ids : undefined;
    const itself = await keyRequest(run, incoming, ids?.size ? withRecordedIds(sent, ids) : sent);
    return new ApiCall(run, incoming, ids?.size ? withHeldIds(client, ids) : client, sent, itself);
  }

  async *variants(): AsyncGenerator<KeyedRequest> {
    const { run, incoming, sent } = this;
    const triesStyles = ignoresStream(run.rules);
    yield this.itself;
    if (triesStyles) yield* this.#otherStyles(this.itself);
    for await (const captured of this.#asCaptured()) {
      yield captured;
      if (triesStyles) yield* this.#otherStyles(captured);
    }
    if (!this.lookup.leansOnServerState) return;
    for (const [id, twin] of this.#state?.twinsOf?.(this.request) ?? []) {
      const ids = swapped(run.todaysValues.ids, id, twin);
      const asTwin = { ...(await keyRequest(run, incoming, withRecordedIds(sent, ids))), ids };
      yield asTwin;
      if (triesStyles) yield* this.#otherStyles(asTwin);
    }
  }

  /** The request as a capture would hold it: with inferred tool results in their old wording, and then with stand-ins too. */
  async *#asCaptured(): AsyncGenerator<KeyedRequest> {
    const { run, incoming, real, dialect } = this;
    const wordings = wordingsOf(run);
    let variant = this.itself;
    if (wordings.size > 0 && real.body !== undefined) {
      variant = await keyRequest(run, incoming, { ...real, body: withWordings(real.body, wordings) });
      yield variant;
    }
    const hidden = (await hiderOf(run))?.request(variant.request, dialect);
    if (hidden && !isDeepStrictEqual(hidden, variant.request)) yield keyRequest(run, incoming, hidden);
  }

  async *#otherStyles({ real, identity, ids }: KeyedRequest): AsyncGenerator<KeyedRequest> {
    const { writer } = this.dialect;
    const seen = new Set([identity.stem]);
    for (const styled of writer?.accepts(real) ? writer.styles(real) : []) {
      const variant = await keyRequest(this.run, this.incoming, styled);
      if (!seen.has(variant.identity.stem)) yield { ...variant, ids, isOtherStyle: true };
      seen.add(variant.identity.stem);
    }
  }

  async stubbed(): Promise<FoundReply | undefined> {
    const { run, incoming, real } = this;
    const { writer } = this.dialect;
    const reply = writer?.accepts(real) && (await run.stubs.take(real, this.request));
    if (!writer || !reply) return undefined;
    const [plain = real] = writer.styles(real);
    return stubbedReply(this, writer, reply, (await keyRequest(run, incoming, plain)).identity);
  }

  findNext(): FoundReply | undefined {
    return this.incoming.isUnrecordable?.()
      ? undefined
      : findRecorded(this.run, this.lookup, undefined, this);
  }

  find(candidates: readonly Candidate[]): FoundReply | undefined {
    if (this.incoming.isUnrecordable?.()) return undefined;
    return findRecorded(this.run, this.lookup, candidates, this) ?? this.#findDerived();
  }

  #findDerived(): FoundReply | undefined {
    const { run, request, label, tag } = this;
    const response = this.#state?.derive?.(request, run.takes.upcoming(this.identity.stem) > 1);
    if (!response) return undefined;
    const recording = () =>
      run.complete({ summary: summarizeHttp(request, response), kind: "http", request, response });
    return {
      serve: () => {
        run.served({ outcome: "derived", label, tag, recording });
        sendResponse(run.withSecretsBack(response, this.dialect), "derived", this.client);
      },
    };
  }

  async whyNotFound(mayBeInOtherStyle: boolean): Promise<string[]> {
    if (mayBeInOtherStyle && !ignoresStream(this.run.rules)) {
      // A callback that cannot handle another style must not hide the miss.
      const recorded = await candidates(this.run, this.lookup, this.#otherStyles(this.itself))
        .next()
        .catch(() => undefined);
      if (recorded?.value) return adviseIgnoringStream(this.run.hints);
    }
    return [this.#state?.whyNotDerived?.(this.request) ?? []].flat();
  }

  forward(recorder: RecorderView, abandoned: AbortSignal): AsyncGenerator<LiveResult> {
    return new LiveCall(this, recorder).results(abandoned);
  }

  /** What to store of a live reply. `marks` are those of its first version, when it is stored a second time. */
  async contentOf(
    whole: RecordedResponse,
    resent: true | undefined,
    marks: HttpRecording["conversation"],
  ): Promise<HttpContent> {
    const { run, request, identity } = this;
    const response = await run.scrubber.response(this.real, request, whole);
    return {
      summary: summarizeHttp(request, response),
      kind: "http",
      keyedAs: keyedAs(request),
      version: identity.version,
      variables: identity.variables,
      aliases: run.todaysValues.aliasesIn(() => JSON.stringify(this.dialect.reader.fold(response) ?? null)),
      resent,
      judge: this.tag === JUDGE_TAG || undefined,
      candidate: this.tag === CANDIDATE_TAG || undefined,
      conversation: marks ?? this.#state?.marksFor?.({ request, response }, identity),
      objects: objectMarks({ request, response }, this.dialect, identity),
      request,
      response,
    };
  }
}
