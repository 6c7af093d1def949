// What tells one stdio server from another, on any machine, without its command reaching a file.

import { hash } from "node:crypto";
import { isAbsolute, parse, relative, sep } from "node:path";
import { isCredential, MIN_SECRET_LENGTH } from "../../core/credentials.js";
import type { Environment } from "../../core/provider.js";
import { slugify } from "../../matching/slug.js";
import { environmentSecrets } from "../../redaction/environment-secrets.js";
import { findKeyShapes } from "../../redaction/key-shapes.js";
import { valuesNamedSecret } from "../../redaction/plain-passwords.js";
import type { ServerName } from "../../server/mcp/connection.js";

const NAMED_VALUE = /^-{0,2}([\w-]+)(?:=|: *)(?!\/\/)(.+)$/s;

/** A replay may be given a stand-in such as `--token test`, so these names count whatever their value. */
const isCredentialArgument = (name: string, value: string): boolean =>
  /(^|[-_])(token|pat|bearer)$/i.test(name) || isCredential(name, value);

function credentialsInArgument(argument: string, before = ""): string[] {
  const flag = /^--?([\w-]+)$/.exec(before)?.[1];
  if (flag && !argument.startsWith("--") && isCredentialArgument(flag, argument))
    return [argument.slice(argument.lastIndexOf(" ") + 1)];
  const [, name, value] = NAMED_VALUE.exec(argument) ?? [];
  if (name && value) return credentialsInArgument(value, `-${name}`);
  const url = URL.canParse(argument) ? new URL(argument) : undefined;
  const inQuery = [...(url?.searchParams ?? [])].filter((field) => isCredentialArgument(...field));
  const found = [...findKeyShapes(argument).map((match) => match.value), ...inQuery.map((field) => field[1])];
  return url?.password ? [...found, url.password] : found;
}

/** Those in its environment, and in arguments such as `--api-key X`, `TOKEN=X`, `Authorization: X` and a URL. */
export function serverCredentials(command: string[], env: Environment): string[] {
  const inArguments = command.flatMap((argument, index) =>
    credentialsInArgument(argument, command[index - 1]),
  );
  // A longer value is judged by its looks, since it may be a path or a model's name.
  const short = valuesNamedSecret(Object.entries(env)).filter(({ length }) => length < MIN_SECRET_LENGTH);
  return [...inArguments, ...short, ...environmentSecrets(env)];
}

/** A short stand-in may also be a part of its own name, as in `--token=token` or `postgres://postgres:postgres@db`. */
function withoutCredential(argument: string, credential: string): string {
  if (argument.includes(`:${credential}@`)) return argument.replace(`:${credential}@`, ":@");
  const at = argument.lastIndexOf(credential);
  return at === -1 ? argument : argument.slice(0, at) + argument.slice(at + credential.length);
}

export const withoutCredentials = (args: string[]): string[] =>
  args.map((argument, index) =>
    credentialsInArgument(argument, args[index - 1]).reduce(withoutCredential, argument),
  );

/** Less the folders that it shares with the project, which differ from one checkout to the next. */
const portablePath = (path: string, root: string): string =>
  relative(root, path)
    .replaceAll(sep, "/")
    .replace(/^(\.\.(\/|$))+/, "../");

/** These are the same program wherever a machine keeps them. */
const RUNTIME =
  /^(node|npx|npm|pnpm|yarn|tsx|bunx?|deno|python|uvx?|pipx|docker|java|dotnet|ruby|go|(ba)?sh)[\d.]*$/;

/** A wrapper's own address is in these, and so they differ between two starts of one server. */
const LEADS_TO_PROXY = /^(PATH|RESPOOL_.*|.*_BASE(_URL)?|PYTEST_.*)$/i;

/** The name of a server that has no `--name`. `root` is the project's folder. */
export function nameFromCommand(
  command: string[],
  cwd: string,
  env: Environment,
  root: string,
): Omit<ServerName, "root"> {
  const portable = (argument: string): string => {
    const [, flag = "", value = ""] = /^([\w-]+=)?(.*)$/s.exec(argument) ?? [];
    const bare = isAbsolute(value) ? portablePath(value, root) : value.replaceAll(root, ".");
    return flag + bare;
  };
  const [program = "", ...args] = command;
  const runtime = RUNTIME.exec(parse(program).name)?.[1];
  const words = withoutCredentials(args).map(portable);
  const digest = (value: unknown): string => hash("sha256", JSON.stringify(value));
  const counted = [runtime ?? portable(program), words, portablePath(cwd, root)];
  const settings = Object.entries(env).filter(([name]) => !LEADS_TO_PROXY.test(name));
  return {
    name: `${runtime ?? (slugify(parse(program).name, 16) || "server")}-${digest(counted).slice(0, 8)}`,
    fingerprint: digest([command, cwd, settings.sort()]),
  };
}
