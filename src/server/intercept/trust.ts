import { existsSync, readFileSync, statSync } from "node:fs";
import { rootCertificates } from "node:tls";
import { getOrInsert } from "../../core/collections.js";
import type { Environment } from "../../core/provider.js";
import { scratchFolder } from "../../core/system/scratch-folder.js";

/** These name a file that is trusted beside the usual authorities. */
const ADDING = ["NODE_EXTRA_CA_CERTS", "DENO_CERT"];
/** These name a file that is trusted in their place. */
const REPLACING = [
  "SSL_CERT_FILE",
  "REQUESTS_CA_BUNDLE",
  "CURL_CA_BUNDLE",
  "GIT_SSL_CAINFO",
  "AWS_CA_BUNDLE",
  "HTTPLIB2_CA_CERTS",
];
/** Stronger than the above for their programs, so they matter only where they are set. */
const OVERRIDING = ["NIX_SSL_CERT_FILE", "PIP_CERT"];

const SYSTEM_BUNDLES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/ssl/cert.pem",
];

const textOf = (file: string | undefined): string | undefined =>
  file && statSync(file, { throwIfNoEntry: false })?.isFile() ? readFileSync(file, "utf8") : undefined;

export interface Trust {
  variables: Record<string, string>;
  remove(): void;
}

/** Writes, for each variable, a file of the authority's certificate and then all that `env` trusted before. */
export function writeTrust(certificate: string, env: Environment): Trust {
  const { write, remove } = scratchFolder("respool-trust-");
  const files = new Map<string, string>();
  const fileWith = (before: string): string =>
    getOrInsert(files, before, () =>
      write(`${files.size + 1}.pem`, `${certificate}\n${before.replace(/^\uFEFF/, "")}`),
    );
  const usual =
    textOf(env.SSL_CERT_FILE) ?? textOf(SYSTEM_BUNDLES.find(existsSync)) ?? rootCertificates.join("\n");
  const replacing = [...REPLACING, ...OVERRIDING.filter((name) => env[name])];
  const variables = Object.fromEntries([
    ...ADDING.map((name) => [name, fileWith(textOf(env[name]) ?? "")]),
    ...replacing.map((name) => [name, fileWith(textOf(env[name]) ?? usual)]),
  ]);
  return { variables, remove };
}
