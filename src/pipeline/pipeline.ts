import { RespoolError } from "../core/errors.js";
import { isStateful, leansOnServerState } from "../dialects/responses/routes.js";
import { deriveRead } from "../dialects/responses/state/derive.js";
import { identifyRequest } from "../matching/identity.js";
import { type Call, goLive } from "./live.js";
import { explainMiss } from "./miss.js";
import { replays } from "./options.js";
import { type Lookup, playBack, sendResponse } from "./playback.js";
import type { Run } from "./run.js";
import { summarizeHttp } from "./summary.js";
import type { Client, Incoming } from "./transport.js";

/** Where the lookup of these very bytes is remembered. Nowhere when more than the bytes could change it. */
function memoKey(run: Run, { fingerprint }: Incoming): string | undefined {
  const { key, sanitize, version } = run.engine.rules;
  if (!fingerprint || key || sanitize || typeof version === "function") return undefined;
  if (run.options.capture || !run.scrubber.echoes.isEmpty) return undefined;
  return `${run.id}${run.scrubber.secrets.generation}${fingerprint}`;
}

function answerFromOtherRecordings(
  run: Run,
  { request, what, incoming, identity }: Call,
  client: Client,
): boolean {
  const response = deriveRead(run, request, run.takes.upcoming(identity.stem) > 1);
  if (!response) return false;
  const recording = () => ({
    ...run.heading(summarizeHttp(request, response), Date.now(), 0),
    kind: "http" as const,
    request,
    response,
  });
  run.served({ outcome: "derived", what, tag: incoming.tag, recording });
  sendResponse(response, "derived", client);
  return true;
}

/**
 * The one pipeline for API calls: replay, else derive, else forward or miss.
 * It throws a `RespoolError` that is safe to show, for the transport to report in its own way.
 */
export async function serveExchange(run: Run, incoming: Incoming, client: Client): Promise<void> {
  const { engine, scrubber } = run;
  const { mode } = run.options;
  let what = "request";
  let miss: RespoolError | undefined;
  try {
    scrubber.secrets.learn(incoming.credentials);
    const mayReplay = replays(mode) && !incoming.isUnrecordable?.();
    const memo = mayReplay ? memoKey(run, incoming) : undefined;
    const remembered = memo && engine.lookups.get(memo);
    const quick = remembered && playBack(run, remembered, client);
    if (quick) return quick === true ? undefined : await quick;

    const real = await incoming.decode();
    const request = await scrubber.request(real);
    what = `${request.method} ${request.path}`;
    const identity = await identifyRequest(request, engine.rules, { held: run.state.heldFor(request) });
    const call = { incoming, real, request, identity, what };
    if (mayReplay) {
      const { stem, variables } = identity;
      const lookup: Lookup = {
        stem,
        variables,
        what,
        stateful: isStateful(request),
        leansOnServerState: leansOnServerState(request),
      };
      if (memo && !lookup.stateful) engine.lookups.set(memo, lookup);
      const played = playBack(run, lookup, client, request, incoming.tag);
      if (played) return played === true ? undefined : await played;
      if (answerFromOtherRecordings(run, call, client)) return;
    }
    if (mode !== "strict") return await goLive(run, call, client);
    miss = await explainMiss(run, identity, what);
  } catch (error) {
    if (!(error instanceof RespoolError) || error.code !== "upstream_unreachable")
      throw run.fail(error, what);
    // The app may well retry, so this alone does not fail the run.
    run.log(error.message);
    throw error;
  }
  throw miss;
}
