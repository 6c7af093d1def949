import { expect, test } from "vitest";
import { sessionOf } from "../../src/transcript/session.ts";
import { blocksOf } from "../../src/viewer/blocks.ts";
import { turn } from "../support/entries.ts";

test("each kind of tool is listed by name, and a generated image is shown as an image", () => {
  const tools = [
    { type: "function", name: "refund" },
    { type: "mcp", server_label: "shop" },
    { type: "image_generation" },
  ];
  const drawn = {
    id: "ig_1",
    type: "image_generation_call",
    status: "completed",
    output_format: "webp",
    result: "AAAA",
  };

  const blocks = [...blocksOf(sessionOf("test", [turn({ input: "Draw a lamp", tools }, drawn)]))];

  expect(blocks.find(({ kind }) => kind === "tools").names).toEqual(["refund", "shop", "image_generation"]);
  expect(blocks.find(({ kind }) => kind === "tool").output).toMatchObject([
    { type: "image", mediaType: "image/webp", data: "AAAA" },
  ]);
});
