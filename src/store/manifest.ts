import * as z from "zod";

import { parseFile } from "./format.js";

export const MANIFEST_VERSION = 1;

/** `session.json`: what passing runs used, in order, and what they left. Matching never reads it. */
export interface Manifest {
  respool: typeof MANIFEST_VERSION;
  session: string;
  used: string[];
  obsolete: string[];
  /** When the obsolete recordings were made, so that a later one under the same name is not taken for one of them. */
  obsoleteDates?: string[];
  /** The files that each command or caller used, by its origin. One never makes another's files obsolete. */
  usedBy?: Record<string, string[]>;
  /** Several tests have one origin, so no run of it shows what the others need. */
  shared?: true;
  /** Set by the vitest plugin on a session that belongs to one test. */
  test?: Owner;
}

/** Where a session's test lives. Paths are relative to the recordings folder. */
export interface Owner {
  file: string;
  /** The vitest config. While it is missing the tests are elsewhere, and a missing `file` proves nothing. */
  config?: string;
  project?: string;
  /** The digest that the file had when a run found the test no longer in it. */
  absentFrom?: string;
  /** The file spelled out the test's titles, so one that no longer does has lost the test. */
  spelled?: true;
  /** The session that got a copy of the recordings, since its test seems to be this one under a new name. */
  movedTo?: string;
}

const manifestSchema = z.looseObject({
  respool: z.literal(MANIFEST_VERSION),
  session: z.string(),
  used: z.array(z.string()),
  obsolete: z.array(z.string()),
  obsoleteDates: z.array(z.string()).optional(),
  usedBy: z.record(z.string(), z.array(z.string())).optional(),
  shared: z.literal(true).optional(),
  test: z
    .looseObject({
      file: z.string(),
      config: z.string().optional(),
      project: z.string().optional(),
      absentFrom: z.string().optional(),
      spelled: z.literal(true).optional(),
      movedTo: z.string().optional(),
    })
    .optional(),
});

export const parseManifest = (bytes: Uint8Array, file: string): Manifest =>
  parseFile<Manifest>(bytes, file, manifestSchema, MANIFEST_VERSION);

export const sameSet = (a: string[], b: string[]): boolean =>
  [...a].sort().join("/") === [...b].sort().join("/");

type Lists = Pick<Manifest, "used" | "obsolete">;

/** Order is left out, because parallel calls arrive in another order each run. */
export const listsSameFiles = (a: Lists, b: Lists): boolean =>
  sameSet(a.used, b.used) && sameSet(a.obsolete, b.obsolete);

export const serializeManifest = (manifest: Manifest): string => `${JSON.stringify(manifest, null, 2)}\n`;
