// Recordings that answer under another name than a call's own: those of format 1, and those of a fallback key.

import type { RecordedRequest } from "../core/http/exchange.js";
import { asObject, asString, type Json, someString } from "../core/json/values.js";
import type { HttpRecording, Recording } from "../core/recording.js";
import { key1 } from "../format-1/key/index.js";
import { KEY_1_MARK, Key1Secrets, key1Credentials, key1Query } from "../format-1/key/secrets.js";
import { mayBeFormat1 } from "../format-1/report.js";
import { withMarks, withoutMarks, withSorted } from "../matching/as-written.js";
import type { Identity, IdentityInputs } from "../matching/identity.js";
import { hashKey } from "../matching/key-hash.js";
import type { Rules } from "../matching/rules.js";
import { fileName } from "../store/names.js";
import type { SessionRequests } from "../store/request-index.js";
import { LARGE_SESSION, type SessionStore } from "../store/store.js";
import type { Incoming } from "./call.js";
import { Take, type Takes } from "./takes.js";

/** A key whose takes may answer a call that has none of its own. */
export interface StandIn extends Pick<Identity, "stem" | "variables"> {
  /** The takes whose own content shows that they answer another request. */
  refuted?: ReadonlySet<number>;
  /** Its replies are streamed where the call is plain, or the like. */
  isOtherStyle?: true;
}

/** A call's key in format 1. */
export interface Format1Key extends StandIn {
  /** Whether the session has a first take of it. */
  isHeld?: boolean;
}

/** What finds a call's takes. */
export interface Wanted extends Pick<Identity, "stem" | "variables"> {
  label: string;
  isStateful?: boolean;
  standIns?: readonly StandIn[];
}

export interface Found<T> {
  stored: T;
  /** Today's values, as the key that found it numbers them. */
  variables: Identity["variables"];
  isOtherStyle?: true;
  /** Uses it up. */
  use(): Take;
}

interface Keyed {
  request: RecordedRequest;
  identity: Identity;
}

/** What key 1 overlooked, although a file of format 1 holds it: the order of properties, and the places of integers. */
function overlooked({ request, identity }: Keyed, { unordered = [] }: Rules): string {
  const counted = new Set([identity.scope.integers].flat());
  const marked = withMarks({ ...request, propertyOrders: undefined }).body;
  const places = request.exactIntegers && marked ? [...withoutMarks(marked).integers] : [];
  const integers = places.flatMap(([path, { digits }]) => (counted.has(digits) ? [[path, digits]] : []));
  return hashKey(Object.fromEntries(integers), withSorted(identity.keyed ?? null, unordered), true);
}

function isOtherRange({ response }: HttpRecording, range: string | undefined): boolean {
  if (response.status !== 206) return false;
  const [, first, last] = /^bytes=(\d+)-(\d+)$/.exec(range ?? "") ?? [];
  const length = Buffer.byteLength(response.body.join(""), response.encoding ?? "utf8");
  return range === undefined || length > Number(last) - Number(first) + 1;
}

/** Had the file been made with today's model, which key 1 hides, its reply would hide that name too. */
function isOtherModel(
  { summary }: HttpRecording,
  keyed: Json | undefined,
  model: string | undefined,
): boolean {
  return (
    asObject(keyed)?.model === KEY_1_MARK &&
    model !== KEY_1_MARK &&
    Boolean(model && summary.model?.includes(model))
  );
}

// A checkout may bring old files to a running proxy.
const LOOK_AGAIN_MS = 1000;

/** One run's use of stand-ins. */
export class StandIns {
  readonly #secrets: Key1Secrets;
  readonly #environment: Set<string>;
  /** For each key, the stand-in that answered each of its takes. */
  readonly #served = new Map<string, Map<number, Take>>();
  readonly #used = new Set<string>();
  /** Files known to be of today's format. */
  readonly #current = new Set<string>();
  readonly #format1Keys = new WeakMap<Identity, () => Promise<Format1Key[]>>();
  #triesFormat1 = false;
  #nextLook = 0;
  /** By file and stamp. */
  readonly #overlooked = new Map<string, { digest: string; recording?: HttpRecording }>();

  constructor(
    private readonly session: SessionStore,
    private readonly takes: Takes,
    private readonly rules: Rules,
    environment: readonly string[],
    private readonly requests: () => SessionRequests,
  ) {
    this.#secrets = new Key1Secrets(rules);
    this.#environment = new Set(environment);
  }

  /** The stand-ins of a call. `ofFormat1` is spared where the session has no such file. */
  async for(
    identity: Identity,
    ofFormat1: () => Promise<Format1Key[]>,
    ofOtherMachines: () => Promise<StandIn[]>,
  ): Promise<StandIn[]> {
    const { stem, fallbacks = [] } = identity;
    if (!this.#areWanted(stem)) return [];
    this.#format1Keys.set(identity, ofFormat1);
    const keys = this.#mayHoldFormat1() ? await this.#orNoneOfFormat1(ofFormat1) : [];
    const older = keys.filter(({ isHeld }) => isHeld);
    return [...(older.length ? [] : await ofOtherMachines()), ...fallbacks, ...older];
  }

  /** Once a key has a first take of its own, whatever was recorded under another name is out of date. */
  #areWanted(stem: string): boolean {
    return !this.session.holds(stem);
  }

  /** Only a call that has no recording of its own asks, so a replay of format 2 never looks through its session. */
  #mayHoldFormat1(): boolean {
    if (this.#triesFormat1 || performance.now() < this.#nextLook) return this.#triesFormat1;
    const requests = this.requests();
    // In a large session, working out the old key is quicker than opening every file.
    this.#triesFormat1 = requests.size >= LARGE_SESSION || this.#holdsFormat1(requests.files);
    this.#nextLook = performance.now() + LOOK_AGAIN_MS;
    return this.#triesFormat1;
  }

  #holdsFormat1(files: readonly string[]): boolean {
    for (const file of files) {
      if (!this.#current.has(file) && mayBeFormat1(this.session, file)) return true;
      this.#current.add(file);
    }
    return false;
  }

  /** A callback need handle the old key only where there are old files. */
  #orNoneOfFormat1(ofFormat1: () => Promise<Format1Key[]>): Promise<Format1Key[]> {
    return ofFormat1().catch((error: unknown) => {
      if (this.#holdsFormat1(this.requests().files)) throw error;
      return [];
    });
  }

  learnEnvironment(values: readonly string[] = []): void {
    for (const value of values) this.#environment.add(value);
  }

  /** The request as format 1 decoded it. */
  asFormat1(request: RecordedRequest, { headers, target }: Incoming): RecordedRequest {
    const query = /\?(.*)/s.exec(target)?.[1] ?? "";
    this.#secrets.learn(key1Credentials([...Object.entries(headers), ...new URLSearchParams(query)]));
    return { ...request, query: key1Query(query), headers: undefined };
  }

  /** `sanitized` is not yet redacted. */
  async ofFormat1(sanitized: RecordedRequest, inputs: IdentityInputs, range?: string): Promise<Format1Key[]> {
    // Format 1 knew only routes under /v1, and its key would take one deployment for another.
    if (sanitized.prefix) return [];
    // The machine that recorded may have lacked a variable that this one has.
    const environments = this.#environment.size ? [[...this.#environment], []] : [[]];
    const keys: Format1Key[] = [];
    for (const environment of environments) {
      const request = this.#secrets.redact(sanitized, environment);
      const identity = await key1(request, this.rules, inputs);
      const { stem, variables, keyed } = identity;
      const refuted = new Set<number>();
      let digest: string | undefined;
      let take = 1;
      for (let known = await this.#read(stem, take); known; known = await this.#read(stem, ++take)) {
        if (identity.scope.tool !== undefined) continue;
        digest ??= overlooked({ request, identity }, this.rules);
        const { recording } = known;
        const model = asString(asObject(sanitized.body)?.model);
        const isOther =
          recording && (isOtherRange(recording, range) || isOtherModel(recording, keyed, model));
        if (isOther || (known.digest && known.digest !== digest)) refuted.add(take);
      }
      keys.push({ stem, variables, refuted, isHeld: take > 1 });
      if (
        take > 1 ||
        !someString([request.path, request.query ?? null, request.body ?? null], (text) =>
          text.includes(KEY_1_MARK),
        )
      )
        break;
    }
    return keys;
  }

  /** For a miss: the stems that format 1 would have given the call, less those that the session has and passed over. */
  async absentFormat1Stems(identity: Identity): Promise<string[]> {
    // A callback that cannot handle the old key must not hide the miss.
    const keys = await this.#format1Keys
      .get(identity)?.()
      .catch(() => []);
    return keys?.flatMap(({ stem, isHeld }) => (isHeld ? [] : stem)) ?? [];
  }

  async #read(
    stem: string,
    take: number,
  ): Promise<{ digest: string; recording?: HttpRecording } | undefined> {
    const file = fileName(stem, take);
    const stamp = this.session.stamp(file);
    if (!stamp) return undefined;
    const known = this.#overlooked.get(file + stamp) ?? (await this.#study(stem, this.session.read(file)));
    this.#overlooked.set(file + stamp, known);
    return known;
  }

  async #study(
    stem: string,
    stored: Recording | undefined,
  ): Promise<{ digest: string; recording?: HttpRecording }> {
    if (stored?.kind !== "http") return { digest: "" };
    const { request } = stored;
    const identity = await key1(request, this.rules, { historyDigest: stored.conversation?.held, stored });
    const mayRefute = stored.response.status === 206 || asObject(request.body)?.model === KEY_1_MARK;
    return {
      // A request that was edited or redacted since no longer shows what was asked.
      digest: identity.stem === stem ? overlooked({ request, identity }, this.rules) : "",
      recording: mayRefute ? stored : undefined,
    };
  }

  /** What stands in for take `number`: what did so before in this run, or else the first take that is unused. */
  find<T>(
    { stem, standIns = [] }: Wanted,
    number: number,
    read: (file: string) => T | undefined,
    cycles: boolean,
  ): Found<T> | undefined {
    if (standIns.length === 0 || !this.#areWanted(stem)) return undefined;
    const served = this.#served.get(stem) ?? new Map<number, Take>();
    const before = served.get(number);
    for (const standIn of standIns) {
      const tried = before?.stem === standIn.stem ? [before] : this.#open(standIn, cycles && number === 1);
      for (const take of tried) {
        const stored = read(take.file);
        if (!stored) continue;
        const use = (): Take => {
          this.#served.set(stem, served.set(number, take));
          this.#used.add(take.file);
          this.takes.replayStandIn(stem, take);
          return take;
        };
        return { stored, variables: standIn.variables, isOtherStyle: standIn.isOtherStyle, use };
      }
    }
    return undefined;
  }

  /** The first unused take. With `orUsed`, then the first of all, since calls that differ today may have shared it. */
  #open({ stem, refuted }: StandIn, orUsed: boolean): Take[] {
    const firstBut = (isOut: (number: number) => boolean): Take => {
      let number = 1;
      while (refuted?.has(number) || isOut(number)) number++;
      return new Take(stem, number);
    };
    const unused = firstBut((number) => this.#used.has(fileName(stem, number)));
    return orUsed ? [unused, firstBut(() => false)] : [unused];
  }

  /** The files that have stood in for takes of the key in this run. */
  servedFor(stem: string): [take: number, file: string][] {
    return [...(this.#served.get(stem) ?? [])].map(([number, { file }]) => [number, file]);
  }
}
