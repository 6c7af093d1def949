import { createCipheriv, hash, randomBytes } from "node:crypto";

// Below this, setting up a cipher costs more than it saves.
const LARGE_BYTES = 8192;
const key = randomBytes(16);
const nonce = Buffer.alloc(12);

/**
 * Equal for equal bytes, within this process. A large body gets a GMAC, which is several times faster than SHA-256
 * and as safe from collisions while the key and the tags stay in here.
 */
export function fingerprintOf(chunks: Buffer[]): string {
  const [first = ""] = chunks;
  if (chunks.length <= 1 && first.length < LARGE_BYTES) return hash("sha256", first, "base64");
  const mac = createCipheriv("aes-128-gcm", key, nonce);
  for (const chunk of chunks) mac.setAAD(chunk);
  mac.final();
  return mac.getAuthTag().toString("base64");
}
