import { setTimeout as sleep } from "node:timers/promises";
import { type Destination, shownUrl, type UpstreamSettings } from "../../config/upstreams.js";
import { mapValues } from "../../core/collections.js";
import { kindOfError, messageOf, RespoolError } from "../../core/errors.js";
import {
  type LiveReply,
  type RecordedRequest,
  type RecordedResponse,
  recordedResponse,
} from "../../core/http/exchange.js";
import { asText } from "../../core/http/framing.js";
import { gather, tooLarge } from "../../core/http/request.js";
import { withPlainIntegers } from "../../core/json/long-integers.js";
import type { JsonObject } from "../../core/json/values.js";
import { dialectOf, providerNamed } from "../../dialects/index.js";
import { accountHeaders } from "../../dialects/openai/credentials.js";
import { type Account, Meter } from "../../runs/report/meter.js";
import { withExactIntegers } from "../../transcript/comparison/exact-integers.js";

const ATTEMPTS = 3;
const MAX_WAIT_MS = 60_000;

/** Where an upstream's key is looked for. A provider's own goes to that provider, and to no entry of `upstreams`. */
function keyVariables(upstream: string | undefined, { upstreams }: UpstreamSettings): string[] {
  if (upstream === undefined) return ["OPENAI_API_KEY"];
  const own = (!upstreams?.[upstream] && providerNamed(upstream)?.keyVariables) || [];
  return [`RESPOOL_API_KEY_${upstream.toUpperCase().replaceAll("-", "_")}`, ...own];
}

export const keyVariable = (upstream: string | undefined, settings: UpstreamSettings): string =>
  keyVariables(upstream, settings).join(" or ");

export const keyFor = (upstream: string | undefined, settings: UpstreamSettings): string | undefined =>
  keyVariables(upstream, settings)
    .map((name) => process.env[name]?.trim())
    .find(Boolean);

function headersFor(
  request: RecordedRequest,
  settings: UpstreamSettings,
): Record<string, string | undefined> {
  const { upstream } = request;
  const key = keyFor(upstream, settings);
  return {
    "content-type": "application/json",
    ...(key && (providerNamed(upstream)?.keyHeaders?.(key, request) ?? { authorization: `Bearer ${key}` })),
    ...(upstream === undefined && accountHeaders(process.env)),
    ...request.headers,
  };
}

export interface Sent {
  response: RecordedResponse;
  ms: number;
}

function waitBeforeRetry({ status, headers }: RecordedResponse, attempt: number): number | undefined {
  if (attempt >= ATTEMPTS || (status !== 429 && status < 500) || headers["x-should-retry"] === "false")
    return undefined;
  const asked = [Number(headers["retry-after-ms"]), Number(headers["retry-after"]) * 1000].find(
    (ms) => ms >= 0,
  );
  return Math.min(asked ?? 500 * 2 ** attempt, MAX_WAIT_MS);
}

/** The server's way out to the real APIs. */
interface UpstreamSender {
  readonly addresses: { baseOf(name: string | undefined, keys: string[]): string };
  urlOf(destination: Destination, headers: Record<string, string | undefined>): URL;
  dispatcher(): Promise<unknown>;
  send(request: {
    url: URL;
    method: string;
    headers: Record<string, string | undefined>;
    body: Buffer;
    signal: AbortSignal;
    destination: Destination;
  }): Promise<LiveReply>;
  close(): Promise<void>;
}

/** Makes the live calls. */
export class Sender {
  /** Upstreams at which every further call would fail the same way, and why. */
  readonly #givenUp = new Map<string | undefined, string>();
  /** Why the budget allows no more calls, once it does not. */
  overBudget: string | undefined;
  readonly #reached = new Set<string | undefined>();

  constructor(
    private readonly upstreams: UpstreamSender,
    private readonly settings: UpstreamSettings,
    private readonly timeoutMs: number,
    private readonly stopped: AbortSignal,
    private readonly account: Account,
  ) {}

  /** Throws for a name that the config lacks. */
  shownBase(upstream: string | undefined): string {
    const key = keyFor(upstream, this.settings);
    return shownUrl(new URL(this.upstreams.addresses.baseOf(upstream, key ? [key] : [])));
  }

  async send(request: RecordedRequest, body: string): Promise<Sent> {
    const { upstream } = request;
    for (let attempt = 1; ; attempt++) {
      const reason = this.#givenUp.get(upstream);
      if (reason) throw new Error(`Not sent, since ${reason}.`);
      const sent = await this.#attempt(request, body);
      if (sent.response.status === 401)
        this.#givenUp.set(
          upstream,
          `the upstream refused an earlier call with 401. Check ${keyVariable(upstream, this.settings)}`,
        );
      const wait = waitBeforeRetry(sent.response, attempt);
      if (wait === undefined) return sent;
      await sleep(wait, undefined, { signal: this.stopped });
    }
  }

  async #attempt(request: RecordedRequest, body: string): Promise<Sent> {
    const { upstream, prefix, path, query } = request;
    // Loading the HTTP client is not the model's time.
    await this.upstreams.dispatcher();
    const meter = await Meter.start(this.account, request).catch((error: unknown) => {
      if (kindOfError(error).code === "over_budget") this.overBudget = messageOf(error);
      throw error;
    });
    const timeout = AbortSignal.timeout(this.timeoutMs);
    const headers = headersFor(request, this.settings);
    const start = performance.now();
    try {
      const destination = { upstream, prefix, target: query ? `${path}?${query}` : path };
      const reply = await this.upstreams.send({
        url: this.upstreams.urlOf(destination, headers),
        destination,
        method: "POST",
        headers,
        body: Buffer.from(body),
        signal: AbortSignal.any([timeout, this.stopped]),
      });
      const live = asText(reply, dialectOf(request));
      this.#reached.add(upstream);
      const chunks = await gather((meter?.watch(live) ?? live).body, () => tooLarge("The upstream's reply"));
      const ms = Math.round(performance.now() - start);
      const replyHeaders = mapValues(live.headers, String);
      const response = recordedResponse(live.status, replyHeaders, Buffer.concat(chunks));
      if (dialectOf(request).replies.outcome(response, request) === "cut")
        throw new Error("the stream has no terminal event");
      return { response, ms };
    } catch (error) {
      if (timeout.aborted)
        throw new Error(`No whole answer within ${this.timeoutMs / 1000} s. Raise --timeout.`);
      if (!(error instanceof RespoolError)) throw new Error(`The reply broke off (${messageOf(error)}).`);
      if (
        !this.#reached.has(upstream) &&
        /ECONNREFUSED|ENOTFOUND|EAI_AGAIN|Connect Timeout/.test(error.message)
      )
        this.#givenUp.set(upstream, "an earlier call could not reach the upstream");
      // Replaying, which the proxy suggests, is no remedy here.
      throw new Error(error.message.replace(", or replay with --mode strict", ""));
    } finally {
      meter?.stop(timeout.aborted);
    }
  }

  close(): Promise<void> {
    return this.upstreams.close();
  }
}

/** With the digits of a 64-bit seed or id put back. */
export function serialize(body: JsonObject, exactIntegers?: string[]): string {
  const text = JSON.stringify(withExactIntegers(body, exactIntegers));
  return exactIntegers ? withPlainIntegers(text) : text;
}
