import type { Dialect } from "../../core/dialect.js";
import { openAiCommon } from "./common.js";
/** OpenAI's routes that hold no conversation, or one that respool does not read. */
export const openai: Dialect = {
  ...openAiCommon,
  name: "openai",
  claims: ({ path }) => /^\/v1\/(audio|images|threads|embeddings|moderations|models|traces)(\/|$)/.test(path),
  effects: {
    ...openAiCommon.effects,
    isTelemetry: ({ path }) => path === "/v1/traces/ingest",
  },
};
