import { type Json, mapStrings } from "../protocol/json.js";
import { formatBytes } from "./format.js";

const MAX_BLOB = 2000;
const BLOB = /^(data:[^,]{0,100},)?[\w+/=-]{1900}/;

/** Images and encrypted reasoning would bury what a person came to read. */
export const withoutBlobs = (value: Json): Json =>
  mapStrings(value, (text) =>
    text.length > MAX_BLOB && BLOB.test(text) ? `${text.slice(0, 60)}… (${formatBytes(text.length)})` : text,
  );

export const shownJson = (value: Json | undefined): string =>
  value === undefined ? "" : JSON.stringify(withoutBlobs(value), null, 2);
