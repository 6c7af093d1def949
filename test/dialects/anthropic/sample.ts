import { messageFrames, messageOf } from "../../support/upstreams/providers.ts";

const reply = (text) => messageOf([{ type: "text", text }]);

export default {
  holdsDialogue: true,
  request: (question, stream) => ({
    path: "/v1/messages",
    body: {
      model: "claude-sonnet-4-5",
      max_tokens: 100,
      messages: [{ role: "user", content: question }],
      stream,
    },
  }),
  reply,
  frames: (answer, split) => messageFrames(reply(answer), split),
};
