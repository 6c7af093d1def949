import type { Links } from "../../core/dialect.js";
import { bodyOf, type Exchange } from "../../core/http/exchange.js";
import { asObjects, asString } from "../../core/json/values.js";
import { inputItems, isItemReference } from "../items/read.js";
import { openAiCommon } from "../openai/common.js";
import { foldResponse } from "../openai/replies.js";
import { respellResponses } from "../openai/spellings.js";
import { holdsTerminalEvent } from "../openai/streams.js";
import { judgeReply } from "../outcome.js";
import type { ListedDialect } from "../server-state.js";
import { withoutCodexLabels } from "./codex.js";
import { responsesKeyParts } from "./key.js";
import { conversationOf, leansOnServerState, responseRoute } from "./routes.js";
import { responsesState } from "./state/index.js";
import { askAgain } from "./state/inline.js";
import { readResponsesSteps } from "./steps.js";
import { readResponsesTurn } from "./turn.js";
import { responsesWriter } from "./writer.js";

function responsesLinks({ request, response }: Exchange): Links {
  const { previous_response_id, input, background } = bodyOf(request);
  const reply = (response.status < 300 && foldResponse(response)) || {};
  const read = responseRoute(request.path)?.id;
  const items = [...asObjects(reply.output), ...asObjects(reply.data)];
  const ids =
    response.status < 300 ? [reply.id, read, conversationOf(request), ...items.map(({ id }) => id)] : [];
  const referred = inputItems(input).filter(isItemReference);
  return {
    ids: [...new Set(ids.flatMap((id) => asString(id) ?? []))],
    buildsOn: [previous_response_id, ...referred.map(({ id }) => id)].flatMap((id) => asString(id) ?? []),
    began: background === true && !reply.usage ? asString(reply.id) : undefined,
    read,
  };
}

/** The Responses API, with its conversations and the history that its server keeps. */
export const responses: ListedDialect = {
  ...openAiCommon,
  name: "responses",
  claims: ({ path }) => /^\/v1\/(responses|conversations)(\/|$)/.test(path),
  key: {
    ...openAiCommon.key,
    parts: responsesKeyParts,
    withoutAgentLabels: (counted, preset) => (preset === "codex" ? withoutCodexLabels(counted) : counted),
    respell: respellResponses,
  },
  effects: {
    ...openAiCommon.effects,
    // Responses and conversations have a state of their own.
    objectUse: () => "reads",
    isStateful: (request) =>
      openAiCommon.effects.isStateful(request) || conversationOf(request) !== undefined,
    leansOnServerState,
  },
  replies: {
    ...openAiCommon.replies,
    // A gateway may close a broken stream with [DONE], so here that proves nothing.
    endsStream: holdsTerminalEvent,
    outcome: (response, request) =>
      judgeReply(response, request, {
        isWholeStream: (frames) => frames.findLast(holdsTerminalEvent) !== undefined,
        isAlwaysJson: true,
      }),
  },
  reader: {
    ...openAiCommon.reader,
    readTurn: (exchange) => readResponsesTurn(exchange),
    readSteps: readResponsesSteps,
    links: responsesLinks,
    askAgain: (request, model) => askAgain(request, model),
  },
  writer: responsesWriter,
  openState: (run) => responsesState(run, responses),
};
