import { type RecordedRequest, type RecordedResponse, routeLabel } from "../core/http/exchange.js";
import { decidingHeaders } from "../core/http/request.js";
import { CANDIDATE_TAG, type HttpRecording, JUDGE_TAG } from "../core/recording.js";
import { dialectOf } from "../dialects/index.js";
import { objectMarks } from "../dialects/server-objects.js";
import type { ListedDialect, ServerState } from "../dialects/server-state.js";
import { type Identity, identifyRequest } from "../matching/identity.js";
import { ignoresStream } from "../matching/rules.js";
import type { Secrets } from "../redaction/secrets.js";
import type {
  Call,
  Client,
  FoundReply,
  HttpContent,
  Incoming,
  LiveResult,
  RecorderView,
  ReplySource,
} from "../runs/call.js";
import type { Run } from "../runs/run.js";
import type { StandIn } from "../runs/stand-ins.js";
import { summarizeHttp } from "../transcript/summary.js";
import { LiveCall } from "./live-call.js";
import { withStandIns } from "./other-machines.js";
import { adviseIgnoringStream, recordedStyles } from "./other-styles.js";
import { findRecorded, type Lookup, sendResponse } from "./playback.js";
import { stubbedReply } from "./stubbed-reply.js";

/** A request as it is written, its key, and the other keys that may answer it. */
async function keysOf(run: Run, incoming: Incoming, real: RecordedRequest) {
  let request = await run.scrubber.request(real);
  const dialect = dialectOf(request);
  const historyDigest = run.stateOf(dialect)?.historyDigest(request);
  const objectsNamed = run.objects.namedBy(request, dialect);
  const identify = async (secrets?: Secrets): Promise<Identity> => {
    const scrubbed = secrets ? await run.scrubber.request(real, secrets) : request;
    if (secrets === run.scrubber.secrets) request = scrubbed;
    return identifyRequest(scrubbed, dialect, run.rules, {
      historyDigest,
      objectsNamed,
      announced: run.announced,
      lacksSecrets: run.scrubber.placeholders.isEmpty,
    });
  };
  const ofFormat1 = async (): Promise<StandIn[]> => {
    if (objectsNamed && run.objects.hasTrackedChange(await identify())) return [];
    const sanitized = await run.scrubber.unredacted(run.standIns.asFormat1(real, incoming));
    return run.standIns.ofFormat1(sanitized, { historyDigest }, real.headers?.range);
  };
  const keys = await withStandIns(run, "http", identify, ofFormat1);
  return { request, dialect, ...keys };
}

/** An API call over HTTP or a WebSocket, or from an import. */
export class ApiCall implements Call {
  readonly kind = "http";
  readonly label: string;
  readonly tag: string | undefined;
  readonly userAgent: string | undefined;
  readonly lookup: Lookup;
  readonly sources: ReplySource[];
  readonly #state: ServerState | undefined;

  private constructor(
    readonly run: Run,
    readonly incoming: Incoming,
    readonly client: Client,
    /** As the app sent it. */
    readonly real: RecordedRequest,
    /** As it is written. */
    readonly request: RecordedRequest,
    readonly dialect: ListedDialect,
    readonly identity: Identity,
    standIns: StandIn[],
  ) {
    this.label = routeLabel(request);
    this.tag = incoming.tag;
    this.userAgent = incoming.headers["user-agent"]?.toString();
    this.#state = run.stateOf(dialect);
    this.lookup = {
      stem: identity.stem,
      variables: identity.variables,
      standIns,
      label: this.label,
      dialect,
      isStateful: dialect.effects.isStateful(request),
      leansOnServerState: dialect.effects.leansOnServerState?.(request) ?? false,
    };
    const recorded = () => findRecorded(run, this.lookup, client, request, this.tag);
    this.sources = incoming.isUnrecordable?.() ? [] : [recorded, () => this.#findDerived()];
  }

  static async identify(
    run: Run,
    incoming: Incoming,
    sent: RecordedRequest,
    client: Client,
  ): Promise<ApiCall> {
    const { upstream, method, path, query } = sent;
    const headers = decidingHeaders(incoming.headers, dialectOf({ upstream, method, path }));
    // A file has its fields in this order.
    const real = Object.assign({ upstream, method, path, query, headers }, sent);
    const { request, dialect, identity, standIns } = await keysOf(run, incoming, real);
    const call = new ApiCall(run, incoming, client, real, request, dialect, identity, standIns);
    if (ignoresStream(run.rules) && run.policyFor("http").replays)
      standIns.push(...(await call.#otherStyles()));
    return call;
  }

  async stubbed(): Promise<FoundReply | undefined> {
    const { run, incoming, real } = this;
    const { writer } = this.dialect;
    const reply = writer?.accepts(real) && (await run.stubs.take(real, this.request));
    if (!writer || !reply) return undefined;
    const [plain = real] = writer.styles(real);
    return stubbedReply(this, writer, reply, (await keysOf(run, incoming, plain)).identity);
  }

  #otherStyles(): Promise<StandIn[]> {
    const { run, incoming, real, dialect, identity, lookup } = this;
    return recordedStyles(run, real, dialect, [identity, ...(lookup.standIns ?? [])], async (styled) => {
      const keys = await keysOf(run, incoming, styled);
      return [keys.identity, ...keys.standIns];
    });
  }

  #findDerived(): FoundReply | undefined {
    const { run, request, label, tag } = this;
    const response = this.#state?.derive(request, run.takes.upcoming(this.identity.stem) > 1);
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
    // A callback that cannot handle another style must not hide the miss.
    const looks = mayBeInOtherStyle && !ignoresStream(this.run.rules);
    const styles = looks ? await this.#otherStyles().catch(() => []) : [];
    return styles.length > 0
      ? adviseIgnoringStream(this.run.hints)
      : [this.#state?.whyNotDerived(this.request) ?? []].flat();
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
      version: identity.version,
      variables: identity.variables,
      aliases: run.todaysValues.aliasesIn(() => JSON.stringify(this.dialect.reader.fold(response) ?? null)),
      resent,
      judge: this.tag === JUDGE_TAG || undefined,
      candidate: this.tag === CANDIDATE_TAG || undefined,
      conversation: marks ?? this.#state?.marksFor({ request, response }, identity),
      objects: objectMarks({ request, response }, this.dialect, identity),
      request,
      response,
    };
  }
}
