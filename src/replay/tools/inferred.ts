// An inferred recording is filed under the model's own call. The app's call of the same tool may have a server, a
// version or a key in code, and may pass the arguments in another form, none of which the traffic shows.
import { parseText } from "../../core/json/text.js";
import {
  asObject,
  asString,
  isObject,
  isSameJson,
  type Json,
  type JsonObject,
} from "../../core/json/values.js";
import type { ToolResult } from "../../core/recording.js";
import { valueOfText } from "../../dialects/items/tool-results.js";
import { asCallResult } from "../../dialects/mcp/inferred.js";
import { type ToolsInTraffic, wordingsOf } from "../../runs/extracted-traffic.js";
import type { Run } from "../../runs/run.js";
import { nameForModel } from "../../transcript/tool-calls.js";
import type { ToolBegin } from "./tool-messages.js";

/** A function may take the model's arguments whole, as JSON text, or one by one in the order of the tool's schema. */
function readingsOf(input: Json | undefined, parameters: string[]): Json[] {
  if (input === undefined) return [{}];
  const several = asObject(input)?.arguments;
  const values = Array.isArray(several) ? several : [input];
  const byPosition = Object.fromEntries(values.map((value, index) => [parameters[index], value]));
  const parsed = typeof input === "string" ? asObject(parseText(input)) : undefined;
  return [input, ...(parsed ? [parsed] : []), ...(values.length <= parameters.length ? [byPosition] : [])];
}

/** SDKs fill in what the model left out, and drop what it set to null. */
function agrees(
  models: Json | undefined,
  apps: Json,
  schemas: JsonObject,
  defaulted: string[] = [],
): boolean {
  if (!isObject(models) || !isObject(apps)) return isSameJson(models, apps);
  return Object.keys({ ...models, ...apps }).every((name) => {
    const schema = asObject(schemas[name]) ?? {};
    const given = apps[name] ?? null;
    if (models[name] != null) return agrees(models[name], given, asObject(schema.properties) ?? {});
    return given === null || isSameJson(given, schema.default) || defaulted.includes(name);
  });
}

/** The calls that the model may have made to bring this one about, best first. */
export function modelsCalls(
  { name, input, remote, defaulted }: ToolBegin,
  { offered, inferred }: ToolsInTraffic,
): { name: string; input: Json | undefined }[] {
  const names = inferred.map(({ toolName }) => toolName);
  // The Agents harness puts a tool's namespace before its name.
  const bare = names.includes(name) ? name : name.slice(name.indexOf(".") + 1);
  const forModel = remote ? nameForModel({ name, server: remote.server }, names) : bare;
  const definition = offered.find((tool) => tool.name === forModel);
  const schemas = asObject(asObject(definition?.parameters)?.properties) ?? {};
  const readings = readingsOf(input, Object.keys(schemas));
  const agreeing = inferred
    .filter(({ toolName }) => toolName === forModel)
    .map((recording) => recording.input)
    .filter((models) => readings.some((apps) => agrees(models, apps, schemas, defaulted)));
  return [...readings, ...agreeing].map((models) => ({ name: forModel, input: models }));
}

/**
 * Gives an inferred result the form that its caller expects. `told` is what the model was given, with today's values.
 * The app may write a value out in other words than those, so the run notes both, for its next request to match.
 */
export function forCaller(
  run: Run,
  { remote }: ToolBegin,
  result: ToolResult,
  told: Json | undefined,
): ToolResult & { text?: string } {
  const { output } = result;
  const written = asString(told);
  // The two differ once somebody has edited the recording.
  const text = written !== undefined && isSameJson(valueOfText(written), output) ? written : undefined;
  if (remote) return asCallResult(result, text);
  const blocks = Array.isArray(told) && Array.isArray(output) && isSameJson(textsOf(told), textsOf(output));
  const wording = blocks ? told : text;
  if (wording !== undefined && wording !== output) wordingsOf(run).set(JSON.stringify(output), wording);
  return { ...result, text };
}

const textsOf = (blocks: Json[]): Json[] => blocks.map((block) => asObject(block)?.text ?? null);
