import { contentFrames, contentOf } from "../../support/upstreams/providers.ts";

export default {
  holdsDialogue: true,
  request: (text, stream) => ({
    path: `/v1/models/gemini-2.5-flash:${stream ? "streamGenerateContent" : "generateContent"}`,
    body: { contents: [{ role: "user", parts: [{ text }] }], generationConfig: { temperature: 0.5 } },
  }),
  reply: (text) => contentOf([{ text }]),
  frames: (text, split) => contentFrames(contentOf([{ text }]), split),
};
