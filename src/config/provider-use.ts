// Whether a project uses a provider, judged before its app starts.

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Environment, Signs, Use } from "../core/provider.js";
import type { AppSources } from "./base-urls.js";

const LISTS_OF_PACKAGES = ["package.json", "pyproject.toml", "requirements.txt"];

/** Every variable that the app may see. The shell is stronger than a file. */
export const visibleVariables = ({ shell, files }: AppSources): Environment =>
  Object.assign({}, ...files.map(({ variables }) => variables), shell);

/** Returns a judge for the project, which reads its lists of packages once. */
export function judgeOfUse({ folders }: AppSources, env: Environment): (signs: Signs) => Use | undefined {
  const listed = folders
    .flatMap((folder) => LISTS_OF_PACKAGES.map((name) => join(folder, name)))
    .flatMap((path) => (existsSync(path) ? readFileSync(path, "utf8") : []))
    .join("\n");
  // A list may name a framework's adapter, such as `@langchain/ollama`, or only the framework that brings the client.
  const hasPackage = (name: string): boolean =>
    listed.includes(name) || folders.some((folder) => existsSync(join(folder, "node_modules", name)));
  return ({ variables, packages }) => {
    if (variables.some((name) => env[name])) return "known";
    return packages.some(hasPackage) ? "possible" : undefined;
  };
}
