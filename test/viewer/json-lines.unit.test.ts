import { expect, test } from "vitest";
import { eventsView } from "../../src/viewer/raw-view.ts";
import ollama from "../dialects/ollama/sample.ts";

test("each line of Ollama's stream is shown as an event", () => {
  const request = { method: "POST", ...ollama.request("Hi", true) };
  const body = ollama.frames("Hello there", (text) => text.split(/(?= )/));
  const response = { status: 200, headers: { "content-type": ollama.streamType }, body };
  const { rows } = eventsView({ kind: "http", request, response });
  expect(rows.slice(0, 2).map(({ preview }) => preview)).toEqual(['"Hello"', '" there"']);
  expect(rows.at(-1).type).toBe("done");
});
