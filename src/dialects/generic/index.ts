import type { Dialect, ReplyRules } from "../../core/dialect.js";
import { TOOL_METHOD } from "../../core/http/exchange.js";
import { choiceDeltas, foldChunksOrEvents } from "../chat/stream.js";
import { openAiCommon } from "../openai/common.js";
import { isWholeStream, typedDeltas } from "../openai/streams.js";
import { judgeReply, type ReplyShape } from "../outcome.js";

/** How the replies of a route that nothing is known of are judged. */
export const cautiously =
  (shape: Pick<ReplyShape, "mayBePage" | "errorsMayBeData">): ReplyRules["outcome"] =>
  (response, request) =>
    judgeReply(response, request, {
      isWholeStream: (frames) => isWholeStream(frames, request, true),
      distrustsErrors: true,
      ...shape,
    });

/** Any route that no other dialect claims. It may well be a relative of OpenAI's, so it is searched as one. */
export const generic: Dialect = {
  ...openAiCommon,
  name: "generic",
  claims: () => true,
  effects: {
    ...openAiCommon.effects,
    answeredOn: ({ method, path }) =>
      method === "POST" && /^\/v1\/agents\/sessions\/[^/]+\/events$/.test(path) ? path : undefined,
  },
  text: {
    ...openAiCommon.text,
    deltas: (event) => [...typedDeltas(event), ...choiceDeltas(event)],
  },
  replies: { ...openAiCommon.replies, outcome: cautiously({ mayBePage: false }) },
  reader: { ...openAiCommon.reader, fold: foldChunksOrEvents },
};

/** A tool's arguments and results. They are the app's own data, keys included, and no field of theirs is structure. */
export const toolData: Dialect = {
  ...generic,
  name: "tool",
  claims: ({ method }) => method === TOOL_METHOD,
  credentials: { ...generic.credentials, areNamed: true },
  text: {
    ...generic.text,
    fields: { ...generic.text.fields, structure: new Set(), fixed: new Set(), keysAreData: true },
  },
};
