import { hash } from "node:crypto";
import { jsonResponse, type RecordedResponse } from "../core/http/exchange.js";
import { canonicalJson, type Json, stringsOf } from "../core/json/values.js";
import type { HttpRecording } from "../core/recording.js";
import type { Draft, ReplyWriter } from "../core/reply-writer.js";
import type { Usage } from "../core/turn.js";
import { toolData } from "../dialects/generic/index.js";
import type { Identity } from "../matching/identity.js";
import { bindVariables } from "../matching/variables.js";
import type { FoundReply } from "../runs/call.js";
import type { StubSpec } from "../runs/stubs.js";
import type { ApiCall } from "./api-call.js";
import { sendResponse } from "./playback.js";

const CHARACTERS_PER_TOKEN = 4;
const tokensIn = (value: Json | undefined): number =>
  Math.ceil(stringsOf(value).join("").length / CHARACTERS_PER_TOKEN);

function estimatedUsage(asked: Json | undefined, { reasoning, ...said }: StubSpec["reply"]): Usage {
  const [inputTokens, reasoningTokens] = [tokensIn(asked), tokensIn(reasoning)];
  const outputTokens = tokensIn(JSON.stringify(Object.values(said))) + reasoningTokens;
  return {
    inputTokens,
    outputTokens,
    totalTokens: inputTokens + outputTokens,
    cachedTokens: 0,
    reasoningTokens,
  };
}

function draftOf({ run }: ApiCall, reply: StubSpec["reply"], { stem, keyed }: Identity): Draft {
  // A later turn may hold nothing of this one but its id. So the id changes when what was asked or answered does,
  // and only then.
  const counted = bindVariables(reply, run.rules.variables, toolData).value;
  const turn = hash("sha256", stem + run.scrubber.secrets.text(canonicalJson(counted)));
  return {
    ...reply,
    text: reply.text ?? JSON.stringify(reply.json),
    toolCalls: reply.toolCalls?.map(({ name, input = {} }) => ({ name, input })) ?? [],
    usage: estimatedUsage(keyed, reply),
    seed: hash("sha256", `${turn} ${run.stubs.countRepeat(turn)}`).slice(0, 24),
  };
}

/** A stub as the answer to a call. `plain` is the call's identity without streaming. */
export async function stubbedReply(
  call: ApiCall,
  writer: ReplyWriter,
  reply: StubSpec["reply"],
  plain: Identity,
): Promise<FoundReply> {
  const { run, real, dialect, label, client, incoming } = call;
  const { error } = reply;
  const response: RecordedResponse = error
    ? jsonResponse(error.status, dialect.replies.errorBody(error.message, error.status))
    : writer.writeReply(writer.compose(draftOf(call, reply, plain), real), real);
  const recording = run.complete(await call.contentOf(response, undefined, {})) as HttpRecording;
  return {
    serve() {
      run.stateOf(dialect)?.noteStubbed?.(recording);
      run.served({ outcome: "stubbed", label, tag: incoming.tag, recording: () => recording });
      sendResponse(response, "stubbed", client);
    },
  };
}
