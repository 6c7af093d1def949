// Shorter values, such as the key `test`, would also match ordinary words.
export const MIN_VALUE_LENGTH = 16;

const SECRET_NAME =
  /(KEYS?|TOKEN|SECRETS?|PASSWORD|PASSWD|PASSPHRASE|_PWD|CREDENTIALS?|(^|_)(PASS|PAT|AUTH|DSN))\d*(_|$)/i;
const NAMES_SOMETHING_ELSE =
  /_(FILE|PATH|DIR|SOCK|URL|URI|HOST|DOMAIN|NAME|ID|TYPE)$|^(npm_package_|GIT_CONFIG_KEY_)/i;
const PATH = /^(\.{0,2}\/|~\/|[A-Z]:\\).*(\.\w{2,5}|[\\/][a-z_.-]+)$/;
const URL_PASSWORD = /^[\w+]+:\/\/[^\s:/@]*:([^\s/@]+)@/;

/** The values of variables that are named like secrets, and the passwords in URLs. A path to a secret is none. */
export function environmentSecrets(env: Record<string, string | undefined>): string[] {
  return Object.entries(env).flatMap(([name, text = ""]) => {
    const value = text.trim();
    const isSecret = SECRET_NAME.test(name) && !NAMES_SOMETHING_ELSE.test(name) && !PATH.test(value);
    const secret = isSecret ? value : (URL_PASSWORD.exec(value)?.[1] ?? "");
    return secret.length >= MIN_VALUE_LENGTH ? [secret] : [];
  });
}
