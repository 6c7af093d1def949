import { hash } from "node:crypto";
import { type Json, mapStrings } from "../core/json.js";
import { formatBytes } from "./format.js";

const BLOB = /^(data:[^,]{0,100},)?[\w+/=-]{800}/;

/** The hash tells apart two blobs of one size. */
const abridged = (blob: string): string =>
  `${blob.slice(0, 48)}… (${formatBytes(blob.length)}, sha256 ${hash("sha256", blob).slice(0, 8)})`;

/** Images and encrypted reasoning would bury what a person came to read. */
export const withoutBlobs = (value: Json): Json =>
  mapStrings(value, (text) => (BLOB.test(text) ? abridged(text) : text));

export const shownJson = (value: Json | undefined): string =>
  value === undefined ? "" : JSON.stringify(withoutBlobs(value), null, 2);
