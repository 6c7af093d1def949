import type { Json } from "../core/json/values.js";
import type { Recording } from "../core/recording.js";
import { identifyFile } from "../dialects/identify-stored.js";
import type { Identity } from "../matching/identity.js";
import type { Rules } from "../matching/rules.js";
import { type Blanks, blanksIn } from "../redaction/blanks.js";
import { type FileMemo, fileMemo } from "../store/catalog/file-memo.js";
import { stemOf } from "../store/names.js";
import { sizeOf } from "./memory-budget.js";

/** Where the key of one recording has secrets, and what kinds of value they were. */
export interface SecretPlaces {
  stem: string;
  blanks: Blanks[];
  forms?: string[];
}

export type SecretPlacesMemo = FileMemo<{ size: number; places: Promise<SecretPlaces> }>;

const MAX_REMEMBERED_SIZE = 16 * 1024 * 1024;

/** The parts of a key in which another machine's secrets are looked for. */
export const searchedIn = ({ keyed, scope }: Identity): Json => [
  keyed ?? null,
  scope.query ?? null,
  scope.path ?? null,
];

async function placesIn(recording: Recording, file: string, rules: Rules): Promise<SecretPlaces> {
  // A callback that cannot handle an old recording must not fail today's call.
  const identity = await identifyFile(recording, rules).catch(() => undefined);
  return {
    stem: stemOf(file),
    blanks: blanksIn(identity && searchedIn(identity)),
    forms: recording.secretForms,
  };
}

export const secretPlacesMemo = (rules: Rules): SecretPlacesMemo =>
  fileMemo(
    (session, file) => {
      const recording = session.readIfSound(file);
      if (!recording) return undefined;
      const size = sizeOf(recording.kind === "http" ? recording.request : recording.input);
      return { size, places: placesIn(recording, file, rules) };
    },
    { maxSize: MAX_REMEMBERED_SIZE, sizeOf: ({ size }) => size },
  );
