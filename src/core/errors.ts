import type { ZodError } from "zod";
import type { JsonObject } from "./json/values.js";

/** A failure that the user can act on. Its message names the cause and the remedy. */
export class RespoolError extends Error {
  override name = "RespoolError";

  constructor(
    /** Clients get this code as `respool_<code>`. */
    readonly code: string,
    message: string,
    /** The default is 400, because it is the one status that no SDK retries. */
    readonly status = 400,
  ) {
    super(message);
  }
}

/** A call would have gone live with a placeholder for a key. */
export class MissingKey extends RespoolError {
  constructor(readonly variable: string) {
    super("no_key", `A live call needs a key: set ${variable}.`);
  }
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** Whether an error of Node's has one of the codes, such as `ENOENT`. */
export const hasCode = (error: unknown, ...codes: string[]): boolean =>
  codes.includes((error as { code?: string }).code ?? "");

/** Gives nothing when `work` throws. It is for work that the caller can do without. */
export function orNothing<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

/** The code and the HTTP status of any error. One that we did not foresee is `internal`. */
export const kindOfError = (error: unknown): { code: string; status: number } =>
  error instanceof RespoolError ? error : { code: "internal", status: 500 };

/** The body of an error on respool's own routes. OpenAI's has the same shape. */
export function errorBody(message: string, code: string | null, type = "invalid_request_error"): JsonObject {
  return { error: { message, type, param: null, code } };
}

export function describeIssue({ issues: [issue] }: ZodError): string {
  return issue ? `${issue.path.join(".") || "the top level"}: ${issue.message}` : "invalid";
}
