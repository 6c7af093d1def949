const CODEX = /(?:^|[/\\])codex(?:@[\w.-]+|\.(?:cmd|exe|js))?$/;
const PACKAGE_RUNNER = /(?:^|[/\\])(?:npx|pnpx|bunx)(?:\.\w+)?$/;

/** Codex reads no variable for its base URL, and would go live. So its command line gets the setting. */
export function withCodexPointedAt(url: string, command: string[]): string[] {
  const isRun = PACKAGE_RUNNER.test(command[0] ?? "");
  const program = isRun ? command.findIndex((word, index) => index > 0 && !word.startsWith("-")) : 0;
  if (!CODEX.test(command[program] ?? "")) return command;
  return command.toSpliced(program + 1, 0, "-c", `openai_base_url=${JSON.stringify(url)}`);
}
