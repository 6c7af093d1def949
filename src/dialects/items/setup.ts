import { asNumber, asObject, isObject, type Json, type JsonObject } from "../../core/json/values.js";
import type { Setup, Turn, Usage } from "../../core/turn.js";

/** `effort` and `format` are nested in the Responses API. The other settings have the names that they have there. */
type Settings = JsonObject & { effort?: Json; format?: JsonObject };

/** Builds the set-up of a turn, for a protocol that has its own names for the settings. */
export function translatedSetup(
  { instructions, tools }: Pick<Turn, "instructions" | "tools">,
  { effort, format, ...settings }: Settings,
): Setup {
  return {
    instructions: instructions ? [instructions] : [],
    tools,
    settings: { ...settings, reasoning: effort ? { effort } : undefined, text: format && { format } },
    wantsJson: format !== undefined,
  };
}

/** The format of a reply in JSON, with or without a schema. */
export const jsonFormat = (schema: Json | undefined): JsonObject =>
  schema ? { type: "json_schema", name: "output", schema } : { type: "json_object" };

/** For each count, the paths in a provider's usage whose numbers add up to it. */
export type UsagePaths = Partial<Record<keyof Usage, string[]>>;

export function translatedUsage(usage: Json | undefined, paths: UsagePaths): Usage | undefined {
  if (!isObject(usage)) return undefined;
  const valueAt = (path: string) =>
    path.split(".").reduce<unknown>((at, name) => asObject(at)?.[name], usage);
  const count = (kind: keyof Usage): number =>
    (paths[kind] ?? []).reduce((sum, path) => sum + (asNumber(valueAt(path)) ?? 0), 0);
  return {
    inputTokens: count("inputTokens"),
    ...(count("cacheWriteTokens") > 0 && { cacheWriteTokens: count("cacheWriteTokens") }),
    outputTokens: count("outputTokens"),
    totalTokens: count("totalTokens") || count("inputTokens") + count("outputTokens"),
    cachedTokens: count("cachedTokens"),
    reasoningTokens: count("reasoningTokens"),
  };
}
