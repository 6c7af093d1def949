// Which of an MCP server's variables may decide its answers.
import { isAbsolute } from "node:path";
import { certaintyOf, looksRandom } from "../../core/credentials.js";
import type { Environment } from "../../core/provider.js";
import type { ServerEnvironment } from "../../replay/tool-messages.js";

/** A client gives a server these only by passing on all of its own environment. */
const OF_A_SHELL = /^(CI|LANG|LC_.*|(XDG|SSH|TERM|VSCODE|VITEST|PYTEST)_.*|VITEST|OPENAI_API_BASE)$/i;

/** What the system, a launcher, a test runner or respool sets. */
const OF_THE_MACHINE = new RegExp(
  `^(${[
    ".*PATH(EXT)?|HOME.*|USER(NAME|PROFILE|DOMAIN.*)?|LOGNAME|HOSTNAME|SHELL|SHLVL|(OLD)?PWD|_+.*|TE?MP(DIR)?",
    "(COLOR)?TERM|(FORCE_|NO_|LS_)?COLORS?|COLUMNS|LINES|EDITOR|PAGER|DISPLAY|WINDOWID|TMUX.*|MAIL|TZ|DEBUG",
    "(LOCAL)?APPDATA|SYSTEM(DRIVE|ROOT)|WINDIR|COMSPEC|COMPUTERNAME|PROGRAM(FILES|DATA).*|PROCESSOR_.*",
    "(NPM|PNPM|YARN|NVM|BUN|UV|PIP|CONDA|DBUS|ITERM|XPC|WT|RUNNER|CI|TINYPOOL|JEST)_.*|NODE(_.*)?|PYTHON.*",
    "GITHUB_(ACT|RUN|REF|SHA|JOB|EVENT|WORKFLOW|HEAD|BASE|TRIGGERING).*|INIT_CWD|VIRTUAL_ENV.*|TEST|MODE|DEV|PROD|SSR",
    "RESPOOL_.*|.*_PROXY|.*_CA_.*|SSL_.*|OPENAI_AGENTS_.*",
  ].join("|")})$`,
  "i",
);

/** A local port is new at each start, and a URL's user and password are credentials. */
const withoutAccess = (value: string): string =>
  value
    .replace(/(?<=:\/\/)[^/\s]*@/, "")
    .replace(/\b(localhost|127\.0\.0\.1):\d+/g, "localhost")
    .replace(/(?<=[?&;])([\w-]+)=[^&;]*/g, (pair, name: string) => (certaintyOf(name) ? "" : pair));

function countedPart(name: string, value: string, root: string): string | undefined {
  if (OF_A_SHELL.test(name) || OF_THE_MACHINE.test(name) || certaintyOf(name) === "sure") return undefined;
  // Under a doubtful name, only a generated value can be an id. Any other is a stand-in for a key.
  if (certaintyOf(name) && !looksRandom(value)) return undefined;
  const inProject = value.replaceAll(root, ".").replaceAll("\\", "/");
  // A folder outside the project, such as a temporary one, is somewhere else on each machine.
  if (isAbsolute(inProject) || /^\w+:\/\/\/|\/te?mp\//i.test(inProject)) return undefined;
  return /^(https?|ws):\/\/127\.0\.0\.1:\d+\/(.*\/)?(v1|u\/.*)$/.test(value)
    ? undefined
    : withoutAccess(inProject);
}

/** `root` is the project's folder. */
export function serverEnvironment(env: Environment, root: string): ServerEnvironment {
  const counted = Object.entries(env).flatMap(([name, value = ""]) => {
    const part = countedPart(name, value, root);
    return part === undefined ? [] : [[name, part]];
  });
  return {
    values: Object.fromEntries(counted),
    isInherited: Object.keys(env).some((name) => OF_A_SHELL.test(name) && !/^LC_/.test(name)),
    isFromProxysShell: env.RESPOOL_URL !== undefined && env.OPENAI_API_BASE === `${env.RESPOOL_URL}/v1`,
  };
}
