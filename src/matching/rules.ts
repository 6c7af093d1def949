import { messageOf, RespoolError } from "../core/errors.js";
import type { RecordedRequest, RecordedResponse } from "../core/http/exchange.js";
import type { Json, JsonObject } from "../core/json/values.js";

import type { PresetName } from "./presets.js";

export type Awaitable<T> = T | Promise<T>;

/** A request after the default normalising, `ignore` and `variables`. */
export interface KeyRequest {
  method: string;
  path: string;
  body: JsonObject;
}

/** What `sanitize` gets. There is no response yet when a request is looked up. */
export interface Sanitizable {
  request: RecordedRequest;
  response?: RecordedResponse;
}

/** What a tool's `sanitize` gets, in the shape that vitest-evals uses. */
export interface SanitizableTool<Input = Json, Output = Json> {
  writtenAt: string;
  toolName: string;
  input: Input;
  output?: Output;
  error?: { message: string; type?: string; [field: string]: Json | undefined };
  metadata?: JsonObject;
}

export interface ToolRules<Input = Json, Output = Json, Context = unknown> {
  /** What counts in the match, in place of the arguments. */
  key?(args: Input, context: Context): unknown;
  /** What is written. The caller still gets the real result while recording. */
  sanitize?(recording: SanitizableTool<Input, Output>): Awaitable<SanitizableTool<Input, Output>>;
  /** A new value retires this tool's recordings. */
  version?: string | ((args: Input, context: Context) => Awaitable<string>);
}

export type Variable = RegExp | string | readonly string[];

/** Where things are on the machine that runs the app. */
export interface Folders {
  checkout: readonly string[];
  home: readonly string[];
  temp: readonly string[];
}

export interface Rules {
  /** What counts in the match, in place of the whole body. */
  key?: (request: KeyRequest) => unknown;
  /** What is written. Must be idempotent. */
  sanitize?: (recording: Sanitizable) => Awaitable<Sanitizable>;
  /** A new value retires old recordings of API calls. */
  version?: string | ((request: KeyRequest) => Awaitable<string | undefined>);
  /** Body paths left out of the key, such as `temperature` or `tools[*].description`. */
  ignore?: readonly string[];
  /** Body paths whose order does not count, such as `tools` or `tools[*].parameters.properties`. */
  unordered?: readonly string[];
  /** Values that differ from run to run: a pattern, literal values, or `uuid`, `timestamp`, `date` or `tmpdir`. */
  variables?: Readonly<Record<string, Variable>>;
  /** Text that is left out of the key. Unlike a variable it is not numbered, and never put back into a reply. */
  masks?: Readonly<Record<string, RegExp>>;
  /** Ready masks and variables, for paths, durations and coding agents. */
  presets?: readonly PresetName[];
  /** This machine's, for the `paths` preset. They are found, and are no setting. */
  folders?: Folders;
  /** Further reply headers to store, such as `x-litellm-*`. Cookies and credentials never are. */
  keepHeaders?: readonly string[];
  /** Patterns or values to redact, on top of the built-in ones. An unset or empty value is skipped. */
  secrets?: readonly (RegExp | string | undefined)[];
  tools?: Readonly<Record<string, ToolRules>>;
}

/** With this rule, a recording of one call style answers the others. */
export const ignoresStream = ({ ignore }: Rules): boolean => ignore?.includes("stream") ?? false;

export function callbackError(name: string, problem: string): RespoolError {
  return new RespoolError(
    "callback_failed",
    `The ${name} callback ${problem}. Nothing was written. Fix the callback.`,
  );
}

const CALLBACK_SECONDS = 20;
const TOO_LATE = Symbol();

/** Runs a user's callback and returns its result as the JSON that it would be stored as. */
export async function callUser(
  name: string,
  call: () => unknown,
  replacer?: (field: string, value: unknown) => unknown,
): Promise<Json | undefined> {
  let timer: NodeJS.Timeout | undefined;
  const tooLate = new Promise((_resolve, reject) => {
    timer = setTimeout(reject, CALLBACK_SECONDS * 1000, TOO_LATE);
  });
  try {
    const text = JSON.stringify(await Promise.race([call(), tooLate]), replacer);
    return text === undefined ? undefined : JSON.parse(text);
  } catch (error) {
    throw callbackError(
      name,
      error === TOO_LATE ? `did not finish within ${CALLBACK_SECONDS} seconds` : `threw: ${messageOf(error)}`,
    );
  } finally {
    clearTimeout(timer);
  }
}

/** JSON would hold each of these as `{}`, and then any two would match. */
function refuseCollections(_field: string, value: unknown): unknown {
  if (value instanceof Map || value instanceof Set || value instanceof Promise)
    throw new Error(`its result holds a ${value.constructor.name}, which JSON cannot hold`);
  return value;
}

export async function callKey(name: string, call: () => unknown): Promise<Json> {
  const keyed = await callUser(name, call, refuseCollections);
  if (keyed === undefined) throw callbackError(name, "returned nothing, so every request would match");
  return keyed;
}

export async function callVersion(name: string, call: () => unknown): Promise<string | undefined> {
  const version = await callUser(name, call);
  if (version === undefined || typeof version === "string") return version;
  throw callbackError(name, "must return a string");
}

/** `path` is a field's name, or `headers.<name>`, in lower case. */
export const ignores = ({ ignore }: Rules, path: string): boolean =>
  ignore?.some((ignored) => ignored.toLowerCase() === path) ?? false;
