// Hashes that let a replay recognise a value which must not be in a file.
import { hash, randomBytes, scryptSync } from "node:crypto";
import { getOrInsert, recentMap } from "../core/collections.js";
import { looksRandom } from "../core/credentials.js";

const SLOW = "scrypt";
const QUICK = "sha256";
const BYTES = 10;
/** Nobody can guess a generated value of this length, however quick its hash is. */
const UNGUESSABLE_LENGTH = 24;

/** A process pays for each slow hash once, however many recordings hold it. */
const slowHashes = recentMap<string, string>(10_000);
/** New hashes use the first salt that the process met, so that a project has few salts and its replays stay quick. */
let usualSalt: string | undefined;

function hashWith(method: string, salt: string, value: string): string {
  const salted = `${salt}:${value}`;
  if (method === QUICK) return `${QUICK}:${salt}:${hash("sha256", salted).slice(0, 2 * BYTES)}`;
  const slowHash = (): string => `${SLOW}:${salt}:${scryptSync(value, salt, BYTES).toString("hex")}`;
  return getOrInsert<string, string>(slowHashes, salted, slowHash);
}

function salt(): string {
  usualSalt ??= randomBytes(BYTES).toString("hex");
  return usualSalt;
}

/** For a value that is no credential, and may be another one in each call. */
export const quickHash = (value: string, chosenSalt = salt()): string => hashWith(QUICK, chosenSalt, value);

/** The hash is slow for a password, and for anything else that could be guessed. */
export function saltedHash(value: string, isPassword = false): string {
  const isUnguessable = !isPassword && value.length >= UNGUESSABLE_LENGTH && looksRandom(value);
  return hashWith(isUnguessable ? QUICK : SLOW, salt(), value);
}

export function isHashOf(stored: string, value: string): boolean {
  const [method = "", salt = ""] = stored.split(":");
  if (/^[\da-f]{20}$/.test(salt)) usualSalt ??= salt;
  return hashWith(method, salt, value) === stored;
}

export const isSlowHash = (stored: string): boolean => !stored.startsWith(QUICK);
