import { z } from "zod";
import { FORMAT_VERSION, parseFile } from "./format.js";

/** `session.json`: what the last passing run used, in order, and what it left. Matching never reads it. */
export interface Manifest {
  respool: typeof FORMAT_VERSION;
  session: string;
  used: string[];
  obsolete: string[];
}

const manifestSchema = z.looseObject({
  respool: z.literal(FORMAT_VERSION),
  session: z.string(),
  used: z.array(z.string()),
  obsolete: z.array(z.string()),
});

export const parseManifest = (bytes: Uint8Array, file: string): Manifest =>
  parseFile<Manifest>(bytes, file, manifestSchema);

const sameSet = (a: string[], b: string[]): boolean => [...a].sort().join("/") === [...b].sort().join("/");

/** Order is left out, because parallel calls arrive in another order each run. */
export const listsSameFiles = (a: Manifest, b: Manifest): boolean =>
  sameSet(a.used, b.used) && sameSet(a.obsolete, b.obsolete);
