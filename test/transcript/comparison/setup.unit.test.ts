import { expect, test } from "vitest";
import { readRequest, setupChanges, setupOf } from "../../../src/transcript/comparison/setup.ts";

const REQUESTS = {
  responses: (instructions, tools) => ({
    path: "/v1/responses",
    body: { model: "m", instructions, input: "Hi", tools: tools.map((name) => ({ type: "function", name })) },
  }),
  chat: (content, tools) => ({
    path: "/v1/chat/completions",
    body: {
      model: "m",
      messages: [
        { role: "developer", content },
        { role: "user", content: "Hi" },
      ],
      tools: tools.map((name) => ({ type: "function", function: { name } })),
    },
  }),
  anthropic: (system, tools) => ({
    path: "/v1/messages",
    body: {
      model: "m",
      system,
      messages: [{ role: "user", content: "Hi" }],
      tools: tools.map((name) => ({ name })),
    },
  }),
  gemini: (text, tools) => ({
    path: "/v1/models/m:generateContent",
    body: {
      systemInstruction: { parts: [{ text }] },
      contents: [{ role: "user", parts: [{ text: "Hi" }] }],
      tools: [{ functionDeclarations: tools.map((name) => ({ name })) }],
    },
  }),
};

test.for(Object.keys(REQUESTS))("an edited prompt and a new tool have the same paths in %s", (dialect) => {
  const setup = (...given) => setupOf(readRequest({ method: "POST", ...REQUESTS[dialect](...given) }));

  expect(setupChanges(setup("Be breif.", ["refund"]), setup("Be brief.", ["track", "refund"]))).toMatchObject(
    [
      { path: "instructions", before: "Be breif.", after: "Be brief." },
      { path: "tools.track", before: undefined, after: { name: "track" } },
    ],
  );
});
