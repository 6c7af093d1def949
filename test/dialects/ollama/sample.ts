import { chatLines, chatOf } from "../../support/ollama.ts";

export default {
  holdsDialogue: true,
  streamType: "application/x-ndjson",
  request: (content, stream = false) => ({
    upstream: "ollama",
    path: "/v1/api/chat",
    body: { model: "llama3.2", messages: [{ role: "user", content }], stream },
  }),
  reply: (content) => chatOf({ content }),
  frames: (content, split) => chatLines(chatOf({ content }), split),
};
