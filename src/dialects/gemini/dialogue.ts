import type { DialogueFields } from "../../core/dialect.js";
import { fieldsOf, type JsonObject } from "../../core/json/values.js";

/** Each setting is listed with the value that it has when it is left out. */
const REPLY_SHAPE: JsonObject = {
  candidateCount: 1,
  responseModalities: ["TEXT"],
  responseLogprobs: false,
  speechConfig: null,
  imageConfig: null,
};

export const contentDialogue: DialogueFields = {
  history: ["contents"],
  instructions: ["systemInstruction", "system_instruction"],
  parameters: [
    "toolConfig",
    "tool_config",
    "generationConfig",
    "generation_config",
    "safetySettings",
    "safety_settings",
  ],
  replyShape(body) {
    const config = fieldsOf(body.generationConfig ?? body.generation_config);
    return Object.entries(REPLY_SHAPE).map(([name, usual]) => config[name] ?? usual ?? null);
  },
  demands({ generationConfig, toolConfig }) {
    const { responseMimeType = "text/plain", responseSchema = null } = fieldsOf(generationConfig);
    const { allowedFunctionNames: allowed } = fieldsOf(fieldsOf(toolConfig).functionCallingConfig);
    return {
      // The schema of a reply in JSON is among the settings.
      format: [responseMimeType, responseMimeType === "application/json" ? null : responseSchema],
      mayCall: Array.isArray(allowed) && allowed.length > 0 ? allowed.map(String) : undefined,
    };
  },
};
