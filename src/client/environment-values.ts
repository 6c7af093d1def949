import { SECRETS_HEADER } from "../core/credentials.js";
import { key1EnvironmentValues } from "../format-1/key/secrets.js";
import { environmentSecrets } from "../redaction/environment-secrets.js";

interface EnvironmentValues {
  secrets: string[];
  key1Values: string[];
}

/** Each test asks, and the search takes longer than the test's replay, while the environment seldom changes. */
let latest: { environment: string; values: EnvironmentValues } | undefined;

/** What a proxy must know of an environment that only the app's process has. */
export function valuesOfEnvironment(env: Record<string, string | undefined>): EnvironmentValues {
  const environment = JSON.stringify(env);
  if (latest?.environment !== environment) {
    const values = { secrets: environmentSecrets(env), key1Values: key1EnvironmentValues(env) };
    latest = { environment, values };
  }
  return latest.values;
}

const environmentAtStart = { ...process.env };
/** A server refuses a request whose headers are too long. */
const MAX_HEADER_LENGTH = 8000;

/** The header that tells the proxy of the secrets that were set since this process began, as by `vi.stubEnv`. */
export function newSecretsHeader(): [name: string, value: string][] {
  const changed = Object.entries(process.env).filter(([name, value]) => value !== environmentAtStart[name]);
  const secrets = environmentSecrets(Object.fromEntries(changed)).sort((a, b) => a.length - b.length);
  let header = "";
  for (const secret of secrets) {
    const encoded = `${encodeURIComponent(secret.toWellFormed())},`;
    if (header.length + encoded.length <= MAX_HEADER_LENGTH) header += encoded;
  }
  return header ? [[SECRETS_HEADER, header]] : [];
}
