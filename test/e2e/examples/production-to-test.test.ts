// A reader's steps through docs/guides/production-to-test.md, in a copy of its example.
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { blocksOf, commandsIn, EXAMPLE_GUIDE, expectShown, startCommand } from "../../support/manual.ts";
import { everythingIn, installed, project, repository, writeFiles } from "../../support/setting.ts";
import { SEVERAL_RUNS_MS, vitestEnvironment } from "../../support/vitest-project.ts";

function applyDiff(cwd, diff) {
  const side = (sign) =>
    diff
      .split("\n")
      .flatMap((line) => (line.startsWith(sign) ? line.slice(1) : []))
      .join("\n");
  const source = readFileSync(join(cwd, "app.js"), "utf8").replaceAll("\r\n", "\n");
  expect(source).toContain(side("-"));
  writeFiles(cwd, { "app.js": source.replace(side("-"), () => side("+")) });
}

test("a captured conversation becomes a test that fails, passes after the fix, and fails without the tool", {
  timeout: SEVERAL_RUNS_MS,
}, async () => {
  const cwd = installed(project());
  cpSync(join(repository, "examples/production-to-test"), cwd, { recursive: true });
  let output = "";

  for (const { language, code, file } of blocksOf(EXAMPLE_GUIDE)) {
    if (language === "text") expectShown(output, code);
    else if (language === "diff") applyDiff(cwd, code);
    else if (file) {
      // The test that was printed goes into the same file, and must pass there as it is.
      const printed = output.slice(output.indexOf("const session"), output.indexOf("respool: Extracted"));
      writeFiles(cwd, { [file]: `${code}{${printed}}` });
    } else {
      const [{ words, comment }] = commandsIn(code);
      const { stdout, stderr, ...ending } = await startCommand(words, cwd, vitestEnvironment()).done;
      output = stdout + stderr;
      expect(ending.code, output).toBe(comment === "fails" ? 1 : 0);
      expect(output).not.toContain("really refunding");
    }
  }
  expect(everythingIn(join(cwd, "recordings"))).not.toContain("ada@mail.test");
});
