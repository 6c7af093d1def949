import type { Json, JsonObject } from "../../core/json/values.js";
import type { Setup, Turn } from "../../core/turn.js";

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
