import { expect, test } from "vitest";
import { usesRemoteTools } from "../../../src/dialects/openai/common.ts";
import { serialize } from "../../../src/upkeep/compare/sender.ts";

test("a 64-bit seed is sent with its own digits", () => {
  const seed = "9007199254740993";
  expect(serialize({ seed: Number(seed), n: 1 }, [seed])).toBe(`{"seed":${seed},"n":1}`);
});

test("only tools that reach what outlasts the call count as remote", () => {
  const isRemote = (tool) => usesRemoteTools({ tools: [tool] });
  expect(isRemote({ type: "code_interpreter", container: "cntr_1" })).toBe(true);
  expect(isRemote({ type: "shell", environment: { type: "container_reference" } })).toBe(true);
  expect(usesRemoteTools({ input: [{ type: "additional_tools", tools: [{ type: "mcp" }] }] })).toBe(true);
  expect(isRemote({ type: "code_interpreter", container: { type: "auto" } })).toBe(false);
  expect(isRemote({ type: "function" })).toBe(false);
});
