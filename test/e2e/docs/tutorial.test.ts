// A reader's steps, taken from the text: save each file, run each command, and see the output that follows it.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { expect, test } from "vitest";
import { blocksOf, commandsIn, expectShown, startCommand, WALKTHROUGHS } from "../../support/manual.ts";
import { project, upstream, writeFiles } from "../../support/setting.ts";
import { SEVERAL_RUNS_MS } from "../../support/vitest-project.ts";

const GIT_AUTHOR = ["-c", "user.name=t", "-c", "user.email=t@example.com"];

async function freePort() {
  const server = await upstream();
  await server.close();
  return new URL(server.url).port;
}

test("the tutorial, and the guide that carries on from it, work as they are written", {
  timeout: SEVERAL_RUNS_MS,
}, async () => {
  // The install needs the network. `project` stands in for it, and scripts/check-package.mjs tests the tarball.
  const [install, ...steps] = WALKTHROUGHS.flatMap(blocksOf);
  expect(install.code).toContain("npm install");
  const cwd = project();
  const port = await freePort();
  const emails = [];
  let output = "";

  for (const { language, code, file } of steps) {
    if (language === "text") expectShown(output, code);
    else if (language !== "sh") writeFiles(cwd, { [file]: code.replaceAll("4010", port) });
    else {
      output = "";
      for (const { line, words, comment } of commandsIn(code)) {
        if (words[0] === "git") {
          execFileSync("git", [...GIT_AUTHOR, ...words.slice(1)], { cwd, stdio: "pipe" });
          continue;
        }
        const started = startCommand(words, cwd);
        if (words.at(-1) === "&") {
          await Promise.race([once(started.child.stdout, "data"), started.done]);
          expect(started.output.stdout, started.output.stderr).toBe("Ready\n");
          continue;
        }
        const { code, stdout, stderr } = await started.done;
        output += stdout + stderr;
        expect(code, `${line}\n${output}`).toBe(comment === "fails" ? 1 : 0);
        if (stdout.includes("Really sending")) emails.push(line);
      }
    }
  }
  expect(emails).toEqual(['npx respool run -- node app.js "Where is ord_41?"', "npx vitest run"]);
});
