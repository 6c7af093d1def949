// The `ollama` command reads OLLAMA_HOST too. With the proxy's address there, `ollama serve` would try to listen on the
// proxy's port, and a replayed `ollama pull` would fetch nothing. So a script that comes first on
// PATH restores the user's own value, and then runs the command.

import { statSync } from "node:fs";
import { delimiter, dirname, resolve } from "node:path";
import { orNothing } from "../../core/errors.js";
import type { App } from "../../core/provider.js";
import { shellCommand } from "../../core/system/shell.js";

/** PATH may list a folder that this user cannot enter. */
const isFile = (path: string): boolean =>
  orNothing(() => statSync(path, { throwIfNoEntry: false })?.isFile()) ?? false;

/** `ollama run` asks a model, so it stays behind the proxy. */
const script = (command: string, ownHost: string | undefined): string => `#!/bin/sh
case "$1 $OLLAMA_HOST" in
  "run "*) ;;
  */u/ollama) ${ownHost ? `OLLAMA_HOST=${shellCommand([ownHost])}` : "unset OLLAMA_HOST"} ;;
esac
exec ${shellCommand([command])} "$@"
`;

export function spareOllamaCommand({ env: { PATH, OLLAMA_HOST }, writeFile }: App): Record<string, string> {
  const command = PATH?.split(delimiter)
    .map((folder) => resolve(folder, "ollama"))
    .find(isFile);
  // Where the variable names a proxy already, the script is on PATH too.
  if (!command || process.platform === "win32" || OLLAMA_HOST?.endsWith("/u/ollama")) return {};
  return { PATH: dirname(writeFile("ollama", script(command, OLLAMA_HOST), 0o755)) + delimiter + PATH };
}
