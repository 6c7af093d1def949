import { eventsFor, frameOf, responseFor, says } from "../../support/replies.ts";

export default {
  holdsDialogue: true,
  request: (question, stream) => ({
    path: "/v1/responses",
    body: { model: "gpt-5", input: question, stream },
  }),
  reply: (answer) => responseFor({ model: "gpt-5" }, [says(answer)]),
  frames: (answer, split) => eventsFor(responseFor({ model: "gpt-5" }, [says(answer)]), split).map(frameOf),
};
