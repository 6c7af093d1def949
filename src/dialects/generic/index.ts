import type { Dialect } from "../../core/dialect.js";
import { TOOL_METHOD } from "../../core/exchange.js";
import { choiceDeltas, foldChunksOrEvents } from "../chat/stream.js";
import { openAiCommon } from "../openai/common.js";
import { judgeReply, typedDeltas } from "../openai/streams.js";
/** Any route that no other dialect claims. It may well be a relative of OpenAI's, so it is searched as one. */
export const generic: Dialect = {
  ...openAiCommon,
  name: "generic",
  claims: () => true,
  textDeltas: (event) => [...typedDeltas(event), ...choiceDeltas(event)],
  // The last event is unknown, so a clean end of the body has to do.
  outcome: (response) => judgeReply(response),
  fold: foldChunksOrEvents,
};

/** A tool's arguments and results. They are the app's own data, keys included, and no field of theirs is structure. */
export const toolData: Dialect = {
  ...generic,
  name: "tool",
  claims: ({ method }) => method === TOOL_METHOD,
  fields: { ...generic.fields, structure: new Set(), fixed: new Set(), keysAreData: true },
};
