import type { RecordedRequest } from "../../core/http/exchange.js";
import { CANDIDATE_TAG, JUDGE_TAG } from "../../core/recording.js";
import { dialectOf } from "../../dialects/index.js";
import { identifyRequest } from "../../matching/identity.js";
import type { PersonalData } from "../../redaction/personal-data/index.js";
import type { Scrubber } from "../../redaction/scrubber.js";
import type { HttpContent, Incoming } from "../../runs/call.js";
import type { Run } from "../../runs/run.js";
import { summarizeHttp } from "../../transcript/summary.js";
import { withDecidingHeaders } from "../key-request.js";
import type { ObservedReply } from "./observed-reply.js";

interface EndedExchange {
  run: Run;
  incoming: Incoming;
  sent: RecordedRequest;
  reply: ObservedReply;
  scrubber: Scrubber;
  personalData: PersonalData;
}

/** What is stored of a captured API call. Secrets go first, since a stand-in inside one would leave the rest of it. */
export async function contentOf({
  run,
  incoming,
  sent,
  reply,
  scrubber,
  personalData,
}: EndedExchange): Promise<HttpContent> {
  const real = withDecidingHeaders(sent, incoming);
  const dialect = dialectOf(real);
  scrubber.secrets.learn(incoming.credentials);
  const scrubbed = await scrubber.request(real);
  const received = reply.recorded(dialect, run.rules.keepHeaders);
  const answer = await scrubber.response(real, scrubbed, received);
  const request = personalData.request(scrubbed, dialect);
  const response = personalData.response(answer, dialect);
  // A capture has no key. It keeps only what a key will need of this day and this machine, once it is extracted.
  const { version, variables } = await identifyRequest(request, dialect, { ...run.rules, key: undefined });
  return {
    summary: summarizeHttp(request, response),
    kind: "http",
    version,
    variables,
    brokeOff: (received.status < 300 && dialect.replies.outcome(received, real) === "cut") || undefined,
    judge: incoming.tag === JUDGE_TAG || undefined,
    candidate: incoming.tag === CANDIDATE_TAG || undefined,
    request,
    response,
  };
}
