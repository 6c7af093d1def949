import { RespoolError } from "../core/errors.js";

/** Tests are often not type-checked, and a misspelt option would be ignored. */
export function checkOptionNames(owner: string, options: object, known: string[]): void {
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown === undefined) return;
  throw new RespoolError(
    "bad_config",
    `${owner} has no option ${JSON.stringify(unknown)}. It takes: ${known.join(", ")}.`,
  );
}
