import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { messageOf, RespoolError } from "../core/errors.js";
import type { Environment } from "../core/provider.js";
import { environmentSecrets } from "../redaction/environment-secrets.js";

const NAMES = [".env", ".env.local", ".env.test", ".env.test.local"];

function read(path: string): Environment {
  try {
    // `.env` is also a usual name for a Python environment's folder.
    if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return {};
    return parseEnv(new TextDecoder().decode(readFileSync(path)));
  } catch (error) {
    throw new RespoolError(
      "bad_config",
      `Cannot read ${path} for the secrets to redact: ${messageOf(error)}. Check its permissions.`,
    );
  }
}

/** The secrets that an app may load by itself, and that the proxy's own environment therefore lacks. */
export const dotenvSecrets = (root: string): string[] =>
  NAMES.flatMap((name) => environmentSecrets(read(join(root, name))));

/** A loader keeps a variable that is set already, so the proxy's base URLs would hide those that are written here. */
export const dotenvVariables = (root: string): Environment =>
  Object.assign({}, ...NAMES.map((name) => read(join(root, name))));
