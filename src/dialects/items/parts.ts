import { asList, asObject, asObjects, asString, type Json, type JsonObject } from "../../core/json/values.js";
import type { Part } from "../../core/turn.js";

function readPart(raw: JsonObject): Part {
  const [url, fileId] = [asString(raw.image_url ?? raw.file_url), asString(raw.file_id)];
  switch (raw.type) {
    case "refusal":
      return { type: "refusal", text: asString(raw.refusal) ?? "" };
    case "input_image":
    case "computer_screenshot":
      return { type: "image", url, fileId, detail: asString(raw.detail) };
    case "input_file":
      return { type: "file", filename: asString(raw.filename), fileId, url, data: asString(raw.file_data) };
    case "input_audio":
    case "output_audio": {
      const { data, format, transcript } = asObject(raw.input_audio) ?? raw;
      return {
        type: "audio",
        data: asString(data),
        format: asString(format),
        transcript: asString(transcript),
      };
    }
  }
  if (typeof raw.text !== "string") return { type: "other", raw };
  const annotations = asObjects(raw.annotations);
  return { type: "text", text: raw.text, ...(annotations.length > 0 && { annotations }) };
}

/** A message's content or a tool's output. */
export function readParts(content: Json | undefined): Part[] {
  return asList(content).map((part) =>
    typeof part === "string" ? { type: "text", text: part } : readPart(asObject(part) ?? { value: part }),
  );
}

export const textOfParts = (parts: Part[]): string =>
  parts.map((part) => ("text" in part ? part.text : "")).join("");
