import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { createProgram } from "../../src/cli/command-line/program.ts";
import { commandsIn, proseOf } from "../support/manual.ts";
import { repository } from "../support/setting.ts";

const manifest = JSON.parse(readFileSync(join(repository, "package.json"), "utf8"));
const NAMES = createProgram(manifest).commands.map((command) => command.name());

function helpOf(command) {
  let text = "";
  command.configureOutput({ writeOut: (part) => (text += part) }).outputHelp();
  return text;
}

const commandNamed = (program, name) => program.commands.find((command) => command.name() === name);

test("the help lists every command under a job", () => {
  const help = helpOf(createProgram(manifest));

  expect(help).toMatch(/^Record and replay:\n {2}run /m);
  // Commander uses this heading for a command that has no group.
  expect(help).not.toContain("Commands:");
  for (const name of NAMES) expect(help).toContain(`\n  ${name} `);
});

test.for(NAMES)("the help of %s has examples, and their flags parse", (name) => {
  const [, examples] = helpOf(commandNamed(createProgram(manifest), name)).split("\nExamples:\n");
  expect(examples).toBeTruthy();

  for (const { line, words } of commandsIn(examples)) {
    const program = createProgram(manifest).exitOverride();
    const action = vi.fn();
    commandNamed(program, name).exitOverride().action(action);

    expect(words.slice(0, 2), line).toEqual(["respool", name]);
    program.parse(words.slice(1), { from: "user" });
    expect(action, line).toHaveBeenCalledOnce();
  }
});

test("the package and the help describe respool as the README's first sentence does", () => {
  const oneLine = (text) => text.replace(/\s+/g, " ");

  expect(oneLine(proseOf("README.md"))).toContain(`# respool ${manifest.description} `);
  expect(oneLine(helpOf(createProgram(manifest)))).toContain(manifest.description);
});
