import { frameOf } from "../../support/replies.ts";

export default {
  hasNoLastEvent: true,
  request: (question, stream) => ({ path: "/v1/riddles", body: { question, stream } }),
  reply: (text) => ({ text }),
  frames: (text, split) => split(text).map((delta) => frameOf({ type: "riddle.delta", delta })),
};
