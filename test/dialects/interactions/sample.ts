import { interactionFrames, interactionOf, saying } from "../../support/upstreams/interactions.ts";

export default {
  holdsDialogue: true,
  request: (input, stream) => ({
    upstream: "gemini",
    path: "/v1/interactions",
    body: { model: "gemini-2.5-flash", input, stream },
  }),
  reply: (text) => interactionOf([saying(text)]),
  frames: (text, split) => interactionFrames(interactionOf([saying(text)]), split),
};
