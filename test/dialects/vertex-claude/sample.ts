import anthropic from "../anthropic/sample.ts";

export default {
  ...anthropic,
  request(text, stream) {
    const { model, ...body } = anthropic.request(text, stream).body;
    return {
      upstream: "vertex",
      path: `/v1/projects/shop/locations/us-east5/publishers/anthropic/models/${model}:${stream ? "streamRawPredict" : "rawPredict"}`,
      body: { anthropic_version: "vertex-2023-10-16", ...body },
    };
  },
};
