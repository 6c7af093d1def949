// The X.509 library needs this before it loads.
import "reflect-metadata";
import { KeyObject, webcrypto } from "node:crypto";
import { isIP } from "node:net";
import { createSecureContext, type SecureContext } from "node:tls";
import * as x509 from "@peculiar/x509";
import { LRUCache } from "lru-cache";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const DAY_MS = 24 * 60 * 60_000;

const newKeys = (isExportable: boolean) =>
  webcrypto.subtle.generateKey(ALGORITHM, isExportable, ["sign", "verify"]);

// Apple's systems refuse a certificate that lasts much over a year.
const validity = () => ({
  notBefore: new Date(Date.now() - DAY_MS),
  notAfter: new Date(Date.now() + 365 * DAY_MS),
});

/** Vouches for intercepted hosts. Its key cannot be exported, and so ends with the process. */
export interface Authority {
  /** As PEM. */
  certificate: string;
  contextFor(host: string): Promise<SecureContext>;
}

export async function createAuthority(): Promise<Authority> {
  const [keys, hostKeys] = await Promise.all([newKeys(false), newKeys(true)]);
  const own = await x509.X509CertificateGenerator.createSelfSigned({
    // A name of its own, since a proxy may run inside another whose authority is trusted too.
    name: `CN=respool temporary authority ${webcrypto.randomUUID().slice(0, 8)}`,
    keys,
    signingAlgorithm: ALGORITHM,
    ...validity(),
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  const key = KeyObject.from(hostKeys.privateKey).export({ type: "pkcs8", format: "pem" });

  const issue = async (host: string): Promise<SecureContext> => {
    const issued = await x509.X509CertificateGenerator.create({
      subject: "CN=respool",
      issuer: own.subject,
      publicKey: hostKeys.publicKey,
      signingKey: keys.privateKey,
      signingAlgorithm: ALGORITHM,
      ...validity(),
      extensions: [
        new x509.SubjectAlternativeNameExtension([{ type: isIP(host) ? "ip" : "dns", value: host }]),
        new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
        new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
        // Python insists on it from 3.13 on.
        await x509.AuthorityKeyIdentifierExtension.create(keys.publicKey),
      ],
    });
    return createSecureContext({ key, cert: issued.toString("pem") });
  };
  const contexts = new LRUCache<string, SecureContext>({ max: 1000, fetchMethod: issue });
  return { certificate: own.toString("pem"), contextFor: (host) => contexts.forceFetch(host) };
}
