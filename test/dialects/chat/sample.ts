import { chunkFramesFor, completionFor, says } from "../../support/replies.ts";

export default {
  holdsDialogue: true,
  request: (question, stream) => ({
    path: "/v1/chat/completions",
    body: { model: "gpt-5", messages: [{ role: "user", content: question }], stream },
  }),
  reply: (answer) => completionFor({ model: "gpt-5" }, [says(answer)]),
  frames: (answer, split) => chunkFramesFor(completionFor({ model: "gpt-5" }, [says(answer)]), split),
};
