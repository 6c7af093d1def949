import generic from "../generic/sample.ts";

export default {
  ...generic,
  isIntercepted: true,
  request: (question, stream) => ({
    upstream: "https://riddles.example",
    path: "/v1/messages",
    body: { question, stream },
  }),
};
