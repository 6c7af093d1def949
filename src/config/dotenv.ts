import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { messageOf, RespoolError } from "../core/errors.js";
import { environmentSecrets } from "../redaction/environment-secrets.js";

const NAMES = [".env", ".env.local", ".env.test", ".env.test.local"];

function secretsIn(path: string): string[] {
  try {
    // `.env` is also a usual name for a Python environment's folder.
    if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return [];
    return environmentSecrets(parseEnv(new TextDecoder().decode(readFileSync(path))));
  } catch (error) {
    throw new RespoolError(
      "bad_config",
      `Cannot read ${path} for the secrets to redact: ${messageOf(error)}. Check its permissions.`,
    );
  }
}

/** The secrets that an app may load by itself, and that the proxy's own environment therefore lacks. */
export const dotenvSecrets = (root: string): string[] => NAMES.flatMap((name) => secretsIn(join(root, name)));
