import { key1EnvironmentValues } from "../format-1/key/secrets.js";
import { environmentSecrets } from "../redaction/environment-secrets.js";

/** What a proxy must know of an environment that only the app's process has. */
export const valuesOfEnvironment = (
  env: Record<string, string | undefined>,
): { secrets: string[]; key1Values: string[] } => ({
  secrets: environmentSecrets(env),
  key1Values: key1EnvironmentValues(env),
});
