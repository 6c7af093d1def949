// A reader's steps, taken from the text: save each file, run each command, and see the output that follows it.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { CLI, startNode } from "../support/cli.ts";
import { blocksOf, commandsIn, expectShown } from "../support/manual.ts";
import { project, repository, upstream, writeFiles } from "../support/setting.ts";
import { SEVERAL_RUNS_MS, VITEST } from "../support/vitest-project.ts";

const PROGRAMS = { respool: CLI, vitest: VITEST };

function start(words, cwd) {
  const at = words.findIndex((word) => !word.includes("="));
  const env = { NO_COLOR: "1", ...Object.fromEntries(words.slice(0, at).map((word) => word.split("="))) };
  const [program, ...args] = words.slice(at).filter((word) => word !== "&");
  expect(program).toMatch(/^(node|npx)$/);
  return startNode(program === "npx" ? [PROGRAMS[args[0]], ...args.slice(1)] : args, { cwd, env });
}

async function freePort() {
  const server = await upstream();
  await server.close();
  return new URL(server.url).port;
}

test("the tutorial works as it is written", { timeout: SEVERAL_RUNS_MS }, async () => {
  // The install needs the network. `project` stands in for it, and scripts/check-package.mjs tests the tarball.
  const [install, ...steps] = blocksOf("docs/tutorial.md");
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
        const started = start(words, cwd);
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

test("the README's miss is what the demo prints", async () => {
  const blocks = blocksOf("README.md");
  const at = blocks.findIndex(({ code }) => code.startsWith("npm run demo -- "));
  const { scripts } = JSON.parse(readFileSync(join(repository, "package.json"), "utf8"));
  const question = commandsIn(blocks[at].code)[0].words.at(-1);

  const { code, stderr } = await start([...scripts.demo.split(" "), question], repository).done;

  expect(code).toBe(1);
  // The last line quotes the question as this platform's shell needs it.
  expectShown(
    stderr,
    process.platform === "win32" ? blocks[at + 1].code.replace(/ '.*/, "…") : blocks[at + 1].code,
  );
});
