const FILTER_FLAG =
  /^(-t|--(testNamePattern|test-name-pattern|shard|changed|project|tags-?filter|exclude))(=|$)/i;
const TEST_FILE = /\.(test|spec|eval)\b/;

/** The argument that makes a vitest command run only some of the tests, if it has one. */
export function vitestFilterIn(command: string[]): string | undefined {
  const start = command.findIndex((word) => /(^|[/\\])vitest(@[^/]*|\.\w+)?$/.test(word));
  if (start === -1) return undefined;
  const args = command.slice(start + 1);
  return args.find((word, index) => {
    if (word.startsWith("-")) return FILTER_FLAG.test(word);
    const flag = args[index - 1] ?? "";
    if (/^(-c|--config)$/.test(flag)) return false;
    const mayBeValue = /^-[^=]+$/.test(flag) && !/^--(run$|no-|$)/.test(flag);
    return mayBeValue ? TEST_FILE.test(word) : word !== "run";
  });
}
