import { shellCommand } from "./system/shell.js";

export const DEFAULT_CONFIG = "respool.config.ts";

/** The facts about a project that advice needs, so that its commands work when they are pasted. */
export interface Hints {
  /** The config file in use, or else the one that the user should create. */
  configFile: string;
  hasConfig: boolean;
  rekey: string;
  prune: string;
  /** The rules that were given in code, where no command sees them. */
  rulesInCode: string[];
  /** The proxy outlives the user's next try, with the settings that it started with. */
  needsRestart?: boolean;
}

/** `flags` are `--dir` and `--config`, where a command would not find the same by itself. */
export const hintsFor = (
  configFile = DEFAULT_CONFIG,
  flags: string[] = [],
  rulesInCode: string[] = [],
  hasConfig = false,
): Hints => ({
  configFile,
  hasConfig,
  rekey: shellCommand(["npx", "respool", "rekey", ...flags]),
  prune: shellCommand(["npx", "respool", "prune", ...flags]),
  rulesInCode,
});

export function addThenRekey({ configFile, hasConfig, rekey }: Hints): string {
  // A config that is yet to be made in another folder has to be named too.
  const isUnnamed = !hasConfig && configFile.includes("/");
  const place = hasConfig ? configFile : `a new ${configFile}, inside \`export default { }\``;
  return `this to ${place}, then run \`${isUnnamed ? `${rekey} ${shellCommand(["--config", configFile])}` : rekey}\`:`;
}
