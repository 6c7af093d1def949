import { inspect, types } from "node:util";
import type { Json, JsonObject } from "../core/json/values.js";
import type { ToolError } from "../core/recording.js";
import { findNonJson } from "./json-safety.js";

/** The name, the message and the fields that apps branch on, such as `code`. The stack names one machine's paths. */
export function recordThrown(thrown: unknown): ToolError {
  if (!(thrown instanceof Error) && !types.isNativeError(thrown)) {
    const message = typeof thrown === "string" ? thrown : inspect(thrown);
    return { message, thrown: findNonJson(thrown, "") ? message : (thrown as Json) };
  }
  const own = Object.entries(thrown).filter(
    ([name, value]) => name !== "name" && name !== "stack" && !findNonJson(value, ""),
  );
  return {
    message: thrown.message,
    type: thrown.name,
    fields: own.length ? (Object.fromEntries(own) as JsonObject) : undefined,
  };
}

const BUILT_IN = [TypeError, RangeError, SyntaxError, ReferenceError, URIError, EvalError];

export function replayThrown({ message, type = "Error", fields, thrown }: ToolError): unknown {
  if (thrown !== undefined) return thrown;
  const error = new (BUILT_IN.find(({ name }) => name === type) ?? Error)(message);
  if (error.name !== type) error.name = type;
  return Object.assign(error, fields);
}
