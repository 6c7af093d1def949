import { chatLines, chatOf } from "../../support/upstreams/ollama.ts";

export default {
  holdsDialogue: true,
  streamType: "application/x-ndjson",
  request: (content, stream) => ({
    upstream: "ollama",
    path: "/v1/api/chat",
    // Ollama streams unless it is told not to.
    body: { model: "llama3.2", messages: [{ role: "user", content }], ...(!stream && { stream: false }) },
  }),
  reply: (content) => chatOf({ content }),
  frames: (content, split) => chatLines(chatOf({ content }), split),
};
