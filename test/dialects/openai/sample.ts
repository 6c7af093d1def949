import { frameOf } from "../../support/replies.ts";

export default {
  request: (question, stream) => ({
    path: "/v1/audio/transcriptions",
    body: { model: "gpt-4o-transcribe", prompt: question, stream },
  }),
  reply: (text) => ({ text }),
  frames: (text, split) =>
    [
      ...split(text).map((delta) => ({ type: "transcript.text.delta", delta })),
      { type: "transcript.text.done", text },
    ].map(frameOf),
};
