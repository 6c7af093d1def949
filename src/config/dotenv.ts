import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { messageOf, RespoolError } from "../core/errors.js";
import type { Environment } from "../core/provider.js";

const NAMES = [".env", ".env.local", ".env.test", ".env.test.local"];

function variablesIn(path: string): Environment {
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

/** The variables that an app may load by itself, and that the proxy's own environment therefore lacks. */
export const readDotenvFiles = (root: string): Environment[] =>
  NAMES.map((name) => variablesIn(join(root, name)));
