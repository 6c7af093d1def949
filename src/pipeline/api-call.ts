import { type RecordedRequest, type RecordedResponse, routeLabel } from "../core/exchange.js";
import { CANDIDATE_TAG, type HttpRecording, JUDGE_TAG } from "../core/recording.js";
import { decidingHeaders } from "../core/request.js";
import { dialectOf } from "../dialects/index.js";
import type { ListedDialect, ServerState } from "../dialects/server-state.js";
import { type Identity, identifyRequest } from "../matching/identity.js";
import type { Secrets } from "../redaction/secrets.js";
import { summarizeHttp } from "../transcript/summary.js";
import type {
  Call,
  Client,
  FoundReply,
  HttpContent,
  Incoming,
  LiveResult,
  RecorderView,
  ReplySource,
} from "./call.js";
import { LiveCall } from "./live-call.js";
import { withStandIns } from "./other-machines.js";
import { findRecorded, type Lookup, sendResponse } from "./playback.js";
import type { Run } from "./run.js";
import { objectMarks } from "./server-objects.js";
import type { StandIn } from "./stand-ins.js";
/** An API call over HTTP or a WebSocket, or from an import. */
export class ApiCall implements Call {
  readonly kind = "http";
  readonly label: string;
  readonly tag: string | undefined;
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
    this.#state = run.stateOf(dialect);
    this.lookup = {
      stem: identity.stem,
      variables: identity.variables,
      standIns,
      label: this.label,
      dialect,
      isStateful: dialect.isStateful(request),
      leansOnServerState: dialect.leansOnServerState?.(request) ?? false,
    };
    const recorded = () => findRecorded(run, this.lookup, client, request, this.tag);
    this.sources = incoming.isUnrecordable?.() ? [] : [recorded, () => this.#findDerived()];
  }

  static async identify(run: Run, incoming: Incoming, client: Client): Promise<ApiCall> {
    const { upstream, method, path, query, ...content } = await incoming.decode();
    const headers = decidingHeaders(incoming.headers, dialectOf({ upstream, method, path }));
    const real = { upstream, method, path, query, headers, ...content };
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
        lacksSecrets: run.scrubber.placeholders.isEmpty,
      });
    };
    const ofFormat1 = async (): Promise<StandIn[]> => {
      if (objectsNamed && run.objects.changedSinceFormat1(await identify())) return [];
      const sanitized = await run.scrubber.unredacted(run.standIns.asFormat1(real, incoming));
      return run.standIns.ofFormat1(sanitized, { historyDigest }, headers?.range);
    };
    const { identity, standIns } = await withStandIns(run, "http", identify, ofFormat1);
    return new ApiCall(run, incoming, client, real, request, dialect, identity, standIns);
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

  whyNotFound(): string | undefined {
    return this.#state?.whyNotDerived(this.request);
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
      aliases: run.todaysValues.aliasesIn(() => JSON.stringify(this.dialect.fold(response) ?? null)),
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
