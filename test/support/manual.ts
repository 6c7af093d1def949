// The manual, as its tests read it.
import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect } from "vitest";
import { CLI, startNode } from "./cli.ts";
import { repository } from "./setting.ts";
import { VITEST } from "./vitest-project.ts";

const FENCED = /^ *```(\S*)[^\n]*\n(.*?)^ *```$/gms;

export const PAGES = [
  "README.md",
  ...readdirSync(join(repository, "docs"), { recursive: true })
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name.replaceAll("\\", "/")}`),
];

const textOf = (page) => readFileSync(join(repository, page), "utf8").replaceAll("\r\n", "\n");

export const proseOf = (page) => textOf(page).replace(FENCED, "");

/** A page's code blocks. `file` is the name that a block gives itself in a comment on its first line. */
export const blocksOf = (page) =>
  [...textOf(page).matchAll(FENCED)].map(([, language, code], index, all) => ({
    id: `${basename(page, ".md")}-${index + 1}`,
    language,
    code,
    isOutput:
      language === "text" &&
      all[index - 1]?.[1] === "sh" &&
      /```\s*$/.test(textOf(page).slice(0, all[index].index)),
    file: /^\/\/ (\S+\.\w+)\n/.exec(code)?.[1],
  }));

/** The pages that a reader follows step by step, in this order and in one folder. */
export const WALKTHROUGHS = ["docs/guides/tutorial.md", "docs/guides/prompt-changes.md"];

/** The page that is followed in a copy of its example, by a test in test/e2e/examples. */
export const EXAMPLE_GUIDE = "docs/guides/production-to-test.md";

/** The pages whose blocks are checked one by one. */
export const REFERENCE_PAGES = PAGES.filter((page) => ![...WALKTHROUGHS, EXAMPLE_GUIDE].includes(page));

/** Whether following the walkthroughs or the example checks this block, because it is one of theirs or quotes one. */
export const isWalkedThrough = (block) =>
  [...WALKTHROUGHS, EXAMPLE_GUIDE].flatMap(blocksOf).some(({ code }) => code === block.code);

/** Each line of a shell block, as its words and its comment. */
export const commandsIn = (code) =>
  code
    .trim()
    .split("\n")
    .map((line) => {
      const [command, comment] = line.split(/(?:^|\s+)# /);
      const words = command.match(/"[^"]*"|'[^']*'|\S+/g) ?? [];
      return { line, comment, words: words.map((word) => word.replace(/^(["'])(.*)\1$/, "$2")) };
    });

const PROGRAMS = { respool: CLI, vitest: VITEST };

export function startCommand(words, cwd, outerEnv) {
  const at = words.findIndex((word) => !word.includes("="));
  const env = {
    NO_COLOR: "1",
    ...outerEnv,
    ...Object.fromEntries(words.slice(0, at).map((word) => word.split("="))),
  };
  const [program, ...args] = words.slice(at).filter((word) => word !== "&");
  expect(program).toMatch(/^(node|npx)$/);
  return startNode(program === "npx" ? [PROGRAMS[args[0]], ...args.slice(1)] : args, { cwd, env });
}

/** Each line that the manual shows must be a line of the output. "…" stands for any text. */
export function expectShown(output, shown) {
  for (const line of shown.trimEnd().split("\n")) {
    const parts = line.split("…").map((part) => part.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
    expect(output).toMatch(new RegExp(`^${parts.join(".*")}$`, "m"));
  }
}
