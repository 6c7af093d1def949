import { execSync } from "node:child_process";
import { expect, test } from "vitest";
import { shellCommand } from "../../src/core/shell.ts";

test("plain words stay as they are", () => {
  expect(shellCommand(["npx", "--dir=a/b", "café.test.ts"])).toBe("npx --dir=a/b café.test.ts");
});

test.skipIf(process.platform === "win32")("a shell reads back the same words", () => {
  const words = ["a b", "", "it's", "two\nlines", "$HOME", "*", "~", "back\\slash"];
  const printed = execSync(shellCommand(["printf", "%s|", ...words]), { encoding: "utf8" });
  expect(printed).toBe(`${words.join("|")}|`);
});
