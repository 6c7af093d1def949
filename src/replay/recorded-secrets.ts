// A key depends on which values were taken for secrets, and the machine that recorded may have known other ones.
import { certaintyOf } from "../core/credentials.js";
import type { Candidate, Identity } from "../matching/identity.js";
import { hasRecordedForm, valuesIn } from "../redaction/blanks.js";
import { isPlainWord, plainFormOf } from "../redaction/plain-passwords.js";
import type { Variant } from "../runs/call.js";
import { perRun, type Run } from "../runs/run.js";
import { type SecretPlaces, searchedIn } from "../runs/secret-places.js";
import { takeOf } from "../store/names.js";

/** Where the session's first takes have secrets in their keys, as it was when the run first asked. */
const secretPlacesOf = perRun(async ({ catalog, session, engine }) => {
  const all: SecretPlaces[] = [];
  for (const file of await catalog.indexOf(session).keyedWithSecrets()) {
    const known = takeOf(file) === 1 && engine.secretPlaces(session, file);
    if (known) all.push(await known.places);
  }
  return all;
});

/** Puts the values of variables back into a text, since a variable may have matched a secret that this machine does not know. */
const unbound = (text: string, { variables }: Identity): string =>
  text.replace(/\{\{(\w+):(\d+)\}\}/g, (mark, name, number) => variables?.[name]?.[number - 1] ?? mark);

/** A machine that lacks a secret may have any stand-in in its variable, even an everyday word such as `changeme`. */
const isInCredentialVariable = (run: Run, value: string): boolean =>
  run.machineVariables().some(([name, held]) => held === value && certaintyOf(name) === "sure");

/**
 * The call's keys on a machine that knows no secrets, and on one that knows those that a recording shows.
 * They also find what was recorded before respool hid a value, or by a run that had not learned it.
 * A guess counts only when it gives that recording's very key, so a wrong guess serves nothing.
 */
export async function* withRecordedSecrets(run: Run, variant: Variant): AsyncGenerator<Candidate> {
  const { secrets, placeholders } = run.scrubber;
  const recorded = await secretPlacesOf(run);
  if (recorded.length === 0 && placeholders.isEmpty) return;

  const bare = await variant.identityWith(secrets.knowingOnly([]));
  yield { stem: bare.stem, variables: bare.variables };

  const tried = new Map<string, Identity>();
  for (const { stem, blanks, forms } of recorded) {
    const values = valuesIn(blanks, searchedIn(bare))?.map((value) => unbound(value, bare));
    const words = values?.filter((value) => isPlainWord(value) && forms?.includes(plainFormOf(value))) ?? [];
    const mayBeSecret = (value: string): boolean =>
      secrets.knows(value) ||
      secrets.hidesOnlyInField(value) ||
      words.includes(value) ||
      hasRecordedForm(value, forms) ||
      isInCredentialVariable(run, value);
    if (!values?.length || !values.every(mayBeSecret)) continue;
    const identity =
      tried.get(values.join()) ?? (await variant.identityWith(secrets.knowingOnly(values, words)));
    tried.set(values.join(), identity);
    const searched = values.filter((value) => !secrets.hidesOnlyInField(value) && !words.includes(value));
    if (identity.stem === stem) yield { stem, variables: identity.variables, secrets: searched };
  }
}
