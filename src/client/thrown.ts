import { inspect, types } from "node:util";
import type { Json, JsonObject } from "../core/json/values.js";
import type { ToolError } from "../core/recording.js";
import { findNonJson } from "./json-safety.js";

const MAX_CAUSES = 5;

/** What lies behind an error: its cause, the first of several errors, or an HTTP client's response. */
function causesOf(error: object, left = MAX_CAUSES): JsonObject[] {
  const { cause, errors, response } = error as Record<string, unknown>;
  const next: unknown = cause ?? (Array.isArray(errors) ? errors[0] : response);
  if (left === 0 || typeof next !== "object" || next === null) return [];
  const { name, code, status, statusCode } = next as Record<string, unknown>;
  const facts = Object.entries({ type: name, code, status: status ?? statusCode }).filter(
    (fact): fact is [string, string | number] => typeof fact[1] === "string" || Number.isFinite(fact[1]),
  );
  return [...(facts.length > 0 ? [Object.fromEntries(facts)] : []), ...causesOf(next, left - 1)];
}

/** The name, the message and the fields that apps branch on, such as `code`. The stack names one machine's paths. */
export function recordThrown(thrown: unknown): ToolError {
  if (!(thrown instanceof Error) && !types.isNativeError(thrown)) {
    const message = typeof thrown === "string" ? thrown : inspect(thrown);
    return { message, thrown: findNonJson(thrown, "") ? message : (thrown as Json) };
  }
  const own = Object.entries(thrown).filter(
    ([name, value]) => name !== "name" && name !== "stack" && !findNonJson(value, ""),
  );
  const causes = causesOf(thrown);
  return {
    message: thrown.message,
    type: thrown.name,
    fields: own.length ? (Object.fromEntries(own) as JsonObject) : undefined,
    // These are not replayed. They tell an outage from an answer.
    ...(causes.length > 0 && { causes }),
  };
}

const BUILT_IN = [TypeError, RangeError, SyntaxError, ReferenceError, URIError, EvalError];

export function replayThrown({ message, type = "Error", fields, thrown }: ToolError): unknown {
  if (thrown !== undefined) return thrown;
  const error = new (BUILT_IN.find(({ name }) => name === type) ?? Error)(message);
  if (error.name !== type) error.name = type;
  return Object.assign(error, fields);
}
