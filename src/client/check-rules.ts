import { RespoolError } from "../core/errors.js";
import { isObject } from "../core/json.js";

const ALLOWED_TYPES = new Map([
  ["key", ["function"]],
  ["sanitize", ["function"]],
  ["version", ["string", "function"]],
]);

function findFault(name: unknown, rules: unknown): string | undefined {
  if (typeof name !== "string" || !name) return "the tool needs a name";
  if (!isObject(rules)) return `the options of the ${name} tool must be an object`;
  for (const [option, value] of Object.entries(rules)) {
    const allowed = ALLOWED_TYPES.get(option);
    if (!allowed)
      return `the ${name} tool has the unknown option ${JSON.stringify(option)} (known: key, sanitize, version)`;
    if (value !== undefined && !allowed.includes(typeof value))
      return `the ${name} tool's ${option} must be a ${allowed.join(" or a ")}`;
  }
  return undefined;
}

/** A misspelled `sanitize` would otherwise write what it was meant to hide. */
export function checkToolRules(name: unknown, rules: unknown, where: string): void {
  const fault = findFault(name, rules);
  if (fault) throw new RespoolError("bad_config", `Invalid ${where}: ${fault}.`);
}
