import { converseEvents, converseReply } from "../../support/upstreams/bedrock.ts";

export default {
  holdsDialogue: true,
  request: (question, stream) => ({
    path: `/v1/model/us.amazon.nova-micro-v1%3A0/${stream ? "converse-stream" : "converse"}`,
    body: { messages: [{ role: "user", content: [{ text: question }] }] },
  }),
  reply: (text) => converseReply([{ text }]),
  frames: (text, split) =>
    converseEvents([{ text }], split).map(
      ([name, event]) => `event: ${name}\ndata: ${JSON.stringify(event)}\n\n`,
    ),
};
