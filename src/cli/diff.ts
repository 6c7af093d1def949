import * as z from "zod";
import { checkSettings } from "../config/schema.js";
import type { SettingsOptions } from "../config/settings.js";
import { withPlainIntegers } from "../core/json/long-integers.js";
import { plural } from "../core/printable.js";
import { addToStepSummary } from "../core/system/step-summary.js";
import { secretsOf } from "../redaction/secrets.js";
import { ASPECTS, type Aspect } from "../transcript/comparison/changes.js";
import { diffSessions } from "../upkeep/diff/diff-sessions.js";
import { CommittedFolder } from "../upkeep/diff/git.js";
import { asMarkdown, asText, sectionsOf } from "../upkeep/diff/report.js";
import { findVersions, type Versions } from "../upkeep/diff/versions.js";
import { openStore, warnOfNoRecordings } from "./flags.js";
import { print, say } from "./output.js";

interface OwnFlags {
  json?: boolean;
  markdown?: boolean;
  failOn?: Aspect[];
}

const ownFlagsSchema = z.object({ failOn: z.array(z.enum(ASPECTS)) }).partial();

function notesOn(folder: CommittedFolder, { untouched, touched }: Versions): string[] {
  const notes: string[] = [];
  const unmerged = folder.countUnmerged();
  if (unmerged > 0) {
    notes.push(
      `A merge is unfinished, with ${plural(unmerged, "file")} of the recordings in conflict. ` +
        'Run the tests in accept or auto mode, and then "git add" the folder.',
    );
  }
  if (untouched.length === 0 && touched.length > 0 && !touched.some(({ before }) => before))
    notes.push(
      "That commit has no recordings in this folder. Unless they are new, check --dir and .gitignore.",
    );
  return notes;
}

export async function diff(ref: string | undefined, given: SettingsOptions & OwnFlags): Promise<void> {
  const { json, markdown, failOn = [], ...flags } = given;
  checkSettings(ownFlagsSchema, given, () => "--fail-on", "flag");
  const { settings, store } = await openStore(flags);
  const secrets = secretsOf(settings);
  const folder = new CommittedFolder(store.root, ref ?? "HEAD");
  const versions = findVersions(store, folder);
  if (versions.untouched.length + versions.touched.length === 0) warnOfNoRecordings(settings);
  const found = await diffSessions(versions, settings, secrets);
  const notes = notesOn(folder, versions);

  const shownRef = secrets.text(folder.ref);
  const against = `${shownRef} (${folder.commit.slice(0, 7)})`;
  const sections = sectionsOf(found, notes);
  if (json)
    print(
      withPlainIntegers(JSON.stringify({ ref: shownRef, commit: folder.commit, ...found, notes }, null, 2)),
    );
  else print((markdown ? asMarkdown : asText)(against, sections));
  if (markdown) await addToStepSummary(`${asMarkdown(against, sections)}\n`, say);

  // Damage at the ref cannot be mended any more, so it fails only a gate, which could not look at that session.
  const isDamaged = found.damaged.some(({ side }) => side === "after" || failOn.length > 0);
  const isChanged = found.sessions.some(({ aspects }) => failOn.some((aspect) => aspects.includes(aspect)));
  if (isDamaged || isChanged) process.exitCode = 1;
}
