// Which of an MCP server's variables and arguments may decide its answers.
import { isAbsolute } from "node:path";
import { machineFolders } from "../../config/folders.js";
import { certaintyOf, looksRandom } from "../../core/credentials.js";
import type { Environment } from "../../core/provider.js";
import type { Folders } from "../../matching/rules.js";
import type { ServerEnvironment } from "../../replay/tools/tool-messages.js";
import { withoutCredentials } from "./server-name.js";

/** A client gives a server these only by passing on all of its own environment. */
const OF_A_SHELL = /^(CI|LANG|LC_.*|(XDG|SSH|TERM|VSCODE|VITEST|PYTEST)_.*|VITEST|OPENAI_API_BASE)$/i;

/** What the system, a launcher, a test runner or respool sets. */
const OF_THE_MACHINE = new RegExp(
  `^(${[
    "(MAN|INFO|CLASS|PSMODULE|.*_LIBRARY_|PKG_CONFIG_)?PATH(EXT)?",
    "HOME.*|USER(NAME|PROFILE|DOMAIN.*)?|LOGNAME|HOSTNAME|SHELL|SHLVL|(OLD)?PWD|_+.*|TE?MP(DIR)?",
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

/** The address of a respool, which has a new port and a new run at each start. */
const OF_A_PROXY = /^(https?|ws):\/\/127\.0\.0\.1:\d+\/(.*\/)?(v1|u\/.*)$/;
const IN_TEMP = /\/te?mp(\/|$)/i;
const FILE_NAME = /[^/]\.[a-z][a-z\d]*(\?.*)?$/i;

/** Writes the checkout as `.` and the home folder as `~`. It gives nothing for a temporary path, which is new each time. */
function portable(value: string, { checkout, home, temp }: Folders): string | undefined {
  const slashed = (path: string): string => path.replaceAll("\\", "/");
  const naming = (text: string, folders: readonly string[], name: string): string =>
    folders
      .map(slashed)
      .filter((folder) => !folder.endsWith("/"))
      .reduce((rest, folder) => rest.replaceAll(`${folder}/`, `${name}/`), `${text}/`)
      .slice(0, -1);
  const inProject = naming(slashed(value), checkout, ".");
  const isTemporary = naming(inProject, temp, "") !== inProject || IN_TEMP.test(inProject);
  return isTemporary || OF_A_PROXY.test(value) ? undefined : withoutAccess(naming(inProject, home, "~"));
}

function countedPart(name: string, value: string, folders: Folders): string | undefined {
  if (OF_A_SHELL.test(name) || OF_THE_MACHINE.test(name)) return undefined;
  // Each machine has its own file of credentials, too.
  const certainty = certaintyOf(name.replace(/_(FILE|PATH)$/i, ""));
  // Under a doubtful name, only a generated value can be an id. Any other is a stand-in for a key.
  if (certainty === "sure" || (certainty && !looksRandom(value))) return undefined;
  const part = portable(value, folders);
  if (part === undefined) return undefined;
  // A folder or a program outside the project is somewhere else on each machine.
  const isOutside = isAbsolute(part) || /^~|^\w+:\/\/\//.test(part);
  return isOutside && !FILE_NAME.test(part) ? undefined : part;
}

/** What counts of the arguments in a server's command. `root` is the project's folder. */
export function serverArguments([, ...args]: string[], root: string): string[] {
  const folders = machineFolders(root);
  return withoutCredentials(args).map((argument) => portable(argument, folders) ?? "(temporary)");
}

/** `root` is the project's folder. */
export function serverEnvironment(env: Environment, root: string): ServerEnvironment {
  const folders = machineFolders(root);
  const counted = Object.entries(env).flatMap(([name, value = ""]) => {
    const part = countedPart(name, value, folders);
    return part === undefined ? [] : [[name, part]];
  });
  return {
    values: Object.fromEntries(counted),
    isInherited: Object.keys(env).some((name) => OF_A_SHELL.test(name) && !/^LC_/.test(name)),
    isFromProxysShell: env.RESPOOL_URL !== undefined && env.OPENAI_API_BASE === `${env.RESPOOL_URL}/v1`,
  };
}
