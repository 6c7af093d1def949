import { execSync } from "node:child_process";
import { expect, test } from "vitest";
import { shellCommand } from "../../../src/core/system/shell.ts";

test("plain words stay as they are", () => {
  expect(shellCommand(["npx", "--dir=a/b", "café.test.ts"])).toBe("npx --dir=a/b café.test.ts");
});

test.skipIf(process.platform === "win32")("a shell reads back the same words", () => {
  const words = ["a b", "", "it's", "two\nlines", "$HOME", "*", "~", "back\\slash"];
  const printed = execSync(shellCommand(["printf", "%s|", ...words]), { encoding: "utf8" });
  expect(printed).toBe(`${words.join("|")}|`);
});

test.for([
  ["C:\\app\\a.test.ts", "C:\\app\\a.test.ts"],
  ["it's a test", `"it's a test"`],
  ["a&b,c", '"a&b,c"'],
  ["@scope/name", '"@scope/name"'],
  ["--", '"--"'],
  ["-Da.b", '"-Da.b"'],
  ["it's $5", "'it''s $5'"],
  ['say "hi"', `'say "hi"'`],
  ["%PATH%", "'%PATH%'"],
])("on Windows %s is written %s", ([word, written]) => {
  expect(shellCommand([word], "win32")).toBe(written);
});
