import { destinationOf } from "../../config/upstreams.js";
import { groupBy } from "../../core/collections.js";
import { credentialsIn } from "../../core/credentials.js";
import { recordedResponse } from "../../core/http/exchange.js";
import { asText } from "../../core/http/framing.js";
import { domainListedFor, isIntercepted } from "../../core/http/hosts.js";
import { decodeRequest } from "../../core/http/request.js";
import { dialectOf } from "../../dialects/index.js";
import { mayHaveShape, placeByShape } from "../../dialects/shapes.js";
import { withoutSignature } from "../../redaction/key-shapes.js";
import { serveRequest } from "../../replay/repeated-requests.js";
import type { Client, Incoming } from "../../runs/call.js";
import type { Bodies } from "./bodies.js";
import { headerIn, type Interaction } from "./interaction.js";
import type { SkipReason, Staging } from "./staging.js";

/** `hostToIntercept` is set for a call that replays only while `intercept` lists its host. */
export type Fed =
  | { file: string; lostHeaders: readonly string[]; hostToIntercept?: string }
  | { skipped: SkipReason; host?: string };

const nobody = (): Client => ({
  send() {},
  open() {},
  async write() {},
  end() {},
  cut() {},
  gone: new AbortController().signal,
});

/** What cannot be sent in a header would make the recording unreadable. */
const isSendable = ([, value]: [string, string]): boolean => /^[\t\x20-\x7e]*$/.test(value);

/** Gives one interaction to the pipeline, with the cassette in the place of the upstream. */
export async function feed(
  staging: Staging,
  entry: Omit<Interaction, "number">,
  bodies: Bodies,
): Promise<Fed> {
  const { run, settings } = staging;
  const { method, status, request, response } = entry;
  const url = URL.canParse(entry.url) ? new URL(entry.url.replace(/^ws/, "http")) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) return { skipped: "otherHost", host: url?.host || undefined };
  const known = destinationOf(url, settings);
  const place = known ?? { upstream: url.origin, target: withoutSignature(url.pathname + url.search) };
  const isWanted = known !== undefined || isIntercepted(settings, url);
  const mayAskModel = method === "POST" && mayHaveShape(url.pathname);
  const sent =
    request.body && (isWanted || mayAskModel) ? await bodies.decode(request, request.body) : undefined;
  const shaped = sent && placeByShape(method, place, () => sent.bytes);
  if (!isWanted && !shaped) return { skipped: "otherHost", host: url.host };
  const destination = shaped ?? place;
  const [path = ""] = destination.target.split("?");
  const route = { method, path, upstream: destination.upstream, prefix: destination.prefix };
  const dialect = dialectOf(route);
  // Neither a browser's preflight nor the Agents SDK's traces would reach a recording.
  if (method === "OPTIONS" || dialect.effects.isTelemetry?.(route)) return { skipped: "notApiCall" };
  if (status === 101) return { skipped: "webSocket" };
  if (status < 200 || status > 599) return { skipped: "cutOff" };
  if (!sent || !response.body) return { skipped: "noBody" };

  const answer = await bodies.decode(response, response.body);
  const hadBody =
    Number(headerIn(request, "content-length")) > 0 ||
    (method === "POST" && !dialect.effects.isStateful(route));
  const mayBeEmpty = status !== 200 || method === "HEAD" || headerIn(response, "content-length") === "0";
  if ((hadBody && sent.bytes.length === 0) || (!mayBeEmpty && answer.bytes.length === 0))
    return { skipped: "noBody" };
  // A request that is no JSON is as it was sent only if the server refused it.
  if (status < 300 && !(sent.isSound && answer.isSound)) return { skipped: "cutOff" };

  const type: [string, string][] = answer.contentType ? [["content-type", answer.contentType]] : [];
  const headers = Object.fromEntries([...response.headers, ...type].filter(isSendable));
  const incoming: Incoming = {
    decode: () => decodeRequest({ ...destination, method, contentType: sent.contentType, bytes: sent.bytes }),
    headers: Object.fromEntries(
      [...groupBy(request.headers, ([name]) => name)].map(([name, lines]) => [
        name,
        lines.map(([, value]) => value).join(", "),
      ]),
    ),
    target: destination.target,
    server: known ? undefined : domainListedFor(settings.intercept, url),
    credentials: [...credentialsIn([...request.headers, ...url.searchParams]), url.password],
    forward: async () => asText({ status, headers, body: [answer.bytes] }, dialect),
  };
  const file = await staging.fileWrittenBy(() => serveRequest(run, incoming, nobody()));
  const { requiredHeader, featureHeaders = [] } = dialect.key;
  const lostHeaders = requiredHeader && !headerIn(request, requiredHeader) ? featureHeaders : [];
  if (file) return { file, lostHeaders, hostToIntercept: known ? undefined : url.host };
  const isCutOff = dialect.replies.outcome(recordedResponse(status, headers, answer.bytes)) === "cut";
  return { skipped: isCutOff ? "cutOff" : "error" };
}
