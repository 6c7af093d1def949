import * as z from "zod";

import { parseFile } from "./format.js";

export const MANIFEST_VERSION = 1;

/** Where a session's test lives. Paths are relative to the recordings folder. */
const ownerSchema = z.object({
  file: z.string(),
  /** The vitest config. While it is missing the tests are elsewhere, and a missing `file` proves nothing. */
  config: z.string().optional(),
  project: z.string().optional(),
  /** The digest that the file had when a run found the test no longer in it. */
  absentFrom: z.string().optional(),
  /** The file spelled out the test's titles, so one that no longer does has lost the test. */
  spelled: z.literal(true).optional(),
  /** The session that got a copy of the recordings, since its test seems to be this one under a new name. */
  movedTo: z.string().optional(),
});
export type Owner = z.infer<typeof ownerSchema>;

/** `session.json`: what passing runs used, in order, and what they left. Matching never reads it. */
const manifestSchema = z.object({
  respool: z.literal(MANIFEST_VERSION),
  session: z.string(),
  used: z.array(z.string()),
  obsolete: z.array(z.string()),
  /** When the obsolete recordings were made, so that a later one under the same name is not taken for one of them. */
  obsoleteDates: z.array(z.string()).optional(),
  /** The files that each command or caller used, by its origin. One never makes another's files obsolete. */
  usedBy: z.record(z.string(), z.array(z.string())).optional(),
  /** Several tests have one origin, so no run of it shows what the others need. */
  shared: z.literal(true).optional(),
  /** Set by the vitest plugin on a session that belongs to one test. */
  test: ownerSchema.optional(),
});
export type Manifest = z.infer<typeof manifestSchema>;

export const parseManifest = (bytes: Uint8Array, file: string): Manifest =>
  parseFile<Manifest>(bytes, file, manifestSchema, MANIFEST_VERSION);

export const sameSet = (a: string[], b: string[]): boolean =>
  [...a].sort().join("/") === [...b].sort().join("/");

type Lists = Pick<Manifest, "used" | "obsolete">;

/** Order is left out, because parallel calls arrive in another order each run. */
export const listsSameFiles = (a: Lists, b: Lists): boolean =>
  sameSet(a.used, b.used) && sameSet(a.obsolete, b.obsolete);

export const serializeManifest = (manifest: Manifest): string => `${JSON.stringify(manifest, null, 2)}\n`;
