// The credentials in the title of a parametrized test. A session is named before its first call, so no traffic can show them.
import { isChosenPassword } from "../core/credentials.js";
import { namedSecrets } from "./named-secrets.js";

/** A value after the word, as in `logs in with password 'hunter2'`. It needs a digit, unlike `password reset-flow`. */
const AFTER_PASSWORD = /pass(?:word|wd|phrase)(?: is)?[\s:='"]+([^\s'"/]*\d[^\s'"/]*)/gi;

export class TitleSecrets {
  readonly #inParameters = new Map<string, string[]>();

  learn(session: string, parameters: [name: string, value: string][]): void {
    const secrets = parameters.flatMap(([name, value]) =>
      isChosenPassword(name, value) || namedSecrets({ [name]: value }, "argument").length > 0 ? value : [],
    );
    if (secrets.length > 0) this.#inParameters.set(session, secrets);
  }

  in(session: string): string[] {
    const afterWord = [...session.matchAll(AFTER_PASSWORD)].flatMap(([, value = ""]) =>
      isChosenPassword("password", value) ? value : [],
    );
    return [...(this.#inParameters.get(session) ?? []), ...afterWord];
  }
}
