// The recordings of format 1 that may answer a call.
import { type RecordedRequest, TOOL_METHOD } from "../core/http/exchange.js";
import type { RequestHeaders } from "../core/http/request.js";
import { asObject, asString, someString } from "../core/json/values.js";
import type { ServerObjects } from "../dialects/server-objects.js";
import type { Candidate, Identity } from "../matching/identity.js";
import type { Rules } from "../matching/rules.js";
import type { Scrubber } from "../redaction/scrubber.js";
import type { Catalog } from "../store/catalog/catalog.js";
import { LARGE_SESSION, type SessionStore } from "../store/store.js";
import { key1 } from "./key/index.js";
import { KEY_1_MARK, Key1Secrets, key1Credentials, key1Query } from "./key/secrets.js";
import { refuterOf } from "./refuted-takes.js";
import { mayBeFormat1 } from "./report.js";

/** A call as the app made it, from which the old key is worked out. */
export interface UnredactedCall {
  /** The call's key of today. */
  readonly identity: Identity;
  /** Neither sanitized nor redacted. A tool's execution is a `TOOL` request. */
  readonly real: RecordedRequest;
  /** Absent for a tool's execution. */
  readonly incoming?: { headers: RequestHeaders; target: string };
}

/** What the old key needs of a run. */
interface RunView {
  readonly session: SessionStore;
  readonly catalog: Catalog;
  readonly rules: Rules;
  readonly scrubber: Scrubber;
  readonly objects: ServerObjects;
}

/** A run that writes has to list its session for every call. From this size on, working out the old key is quicker. */
const SLOW_TO_LIST = LARGE_SESSION / 8;

const holdsMark = ({ path, query, body }: RecordedRequest): boolean =>
  someString([path, query ?? null, body ?? null], (text) => text.includes(KEY_1_MARK));

/** One run's lookups under key 1. */
export class Format1Lookup {
  readonly #environment: Set<string>;
  readonly #secrets: Key1Secrets;
  readonly #refutedTakes: ReturnType<typeof refuterOf>;
  readonly #filesOfToday = new Set<string>();
  #isWorthTrying = false;

  /** `environment` has the values that format 1 took for secrets. */
  constructor(
    private readonly run: RunView,
    environment: readonly string[],
  ) {
    this.#environment = new Set(environment);
    this.#secrets = new Key1Secrets(run.rules);
    this.#refutedTakes = refuterOf(run.session, run.rules);
  }

  learnEnvironment(values: readonly string[] = []): void {
    for (const value of values) this.#environment.add(value);
  }

  /** The old keys of a call that has no recording under today's. */
  async candidates(call: UnredactedCall): Promise<Candidate[]> {
    if (!this.#mayHoldOldFiles()) return [];
    return this.#keysOf(call).catch((error: unknown) => {
      // A user's callback has to handle the old key only where there are old files.
      if (this.#holdsOldFiles(this.run.session.files())) throw error;
      return [];
    });
  }

  /** For a miss: the old keys that the session lacks, which another session or a later take may have. */
  async absentStems(call: UnredactedCall): Promise<string[]> {
    // A callback that cannot handle the old key must not hide the miss.
    const keys = await this.#keysOf(call).catch(() => []);
    return keys.map(({ stem }) => stem).filter((stem) => !this.run.session.holds(stem));
  }

  /** Each call asks anew, because a checkout may bring old files to a running proxy. */
  #mayHoldOldFiles(): boolean {
    if (this.#isWorthTrying) return true;
    const { files } = this.run.catalog.indexOf(this.run.session);
    this.#isWorthTrying = files.length >= SLOW_TO_LIST || this.#holdsOldFiles(files);
    return this.#isWorthTrying;
  }

  #holdsOldFiles(files: readonly string[]): boolean {
    for (const file of files) {
      if (!this.#filesOfToday.has(file) && mayBeFormat1(this.run.session, file)) return true;
      this.#filesOfToday.add(file);
    }
    return false;
  }

  async #keysOf(call: UnredactedCall): Promise<Candidate[]> {
    const { session, rules, scrubber, objects } = this.run;
    const { scope, version } = call.identity;
    // Format 1 knew neither MCP servers nor changes to server objects.
    if (scope.server !== undefined || objects.hasTrackedChange(call.identity)) return [];
    const sanitized = await scrubber.unredacted(this.#asDecodedThen(call));
    // It knew only routes under /v1, and its key would take one deployment for another.
    if (sanitized.prefix) return [];
    const isTool = call.real.method === TOOL_METHOD;
    const inputs = isTool ? { stored: { version } } : { historyDigest: asString(scope.held) };
    const model = asString(asObject(sanitized.body)?.model);
    // The machine that recorded may have lacked a variable that this one has.
    const environments = this.#environment.size ? [[...this.#environment], []] : [[]];
    const keys: Candidate[] = [];
    for (const environment of environments) {
      const request = this.#secrets.redact(sanitized, environment);
      const identity = await key1(request, rules, inputs);
      const isHeld = session.holds(identity.stem);
      const refuted =
        isHeld && !isTool
          ? await this.#refutedTakes({ request, identity }, model, call.real.headers?.range)
          : undefined;
      keys.push({ stem: identity.stem, variables: identity.variables, refuted });
      if (isHeld || !holdsMark(request)) break;
    }
    return keys;
  }

  #asDecodedThen({ real, incoming }: UnredactedCall): RecordedRequest {
    if (!incoming) return real;
    const query = /\?(.*)/s.exec(incoming.target)?.[1] ?? "";
    this.#secrets.learn(
      key1Credentials([...Object.entries(incoming.headers), ...new URLSearchParams(query)]),
    );
    return { ...real, query: key1Query(query), headers: undefined };
  }
}
