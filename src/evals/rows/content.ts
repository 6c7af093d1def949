import type { Json } from "../../core/json.js";
import type { Part, ToolCall } from "../../core/turn.js";
import type { ContentPart, Message } from "./schema.js";

const text = (value: string): ContentPart => ({ type: "text", text: value });
const mention = (kind: string, name?: string): ContentPart => text(name ? `[${kind}: ${name}]` : `[${kind}]`);

/** A row holds only text and images, so anything else is mentioned in words. */
function contentPart(part: Part): ContentPart {
  switch (part.type) {
    case "text":
    case "refusal":
      return text(part.text);
    case "image": {
      const { url, detail, fileId } = part;
      if (!url) return mention("image", fileId);
      return { type: "image_url", image_url: { url, ...(detail && detail !== "auto" && { detail }) } };
    }
    case "file":
      return mention("file", part.filename ?? part.url ?? part.fileId);
    case "audio":
      return part.transcript ? text(part.transcript) : mention("audio");
    case "other":
      return text(JSON.stringify(part.raw));
  }
}

/** One text is a string, however the client wrapped it. */
export function contentOf(parts: Part[]): Message["content"] {
  const converted = parts.map(contentPart);
  const [first = text(""), second] = converted;
  return first.type === "text" && !second ? first.text : converted;
}

export const spokenText = (parts: Part[]): string =>
  parts
    .map(contentPart)
    .map((part) => (part.type === "text" ? part.text : "[image]"))
    .join("");

const asText = (value: Json): string => (typeof value === "string" ? value : JSON.stringify(value));

/** What came of a call. A hosted tool that shows no output has only its status to show. */
export function resultContent({ call, result, output, error }: ToolCall): Message["content"] {
  if (result?.parts.some(({ type }) => type !== "other")) return contentOf(result.parts);
  if (call.type === "image_generation_call" && typeof output === "string")
    return contentOf([
      { type: "image", url: `data:image/${call.raw.output_format ?? "png"};base64,${output}` },
    ]);
  if (output != null && asText(output) !== "{}") return asText(output);
  if (!result && call.raw.error) return asText({ error: error?.message });
  return asText({ status: (result ?? call).raw.status ?? "completed" });
}
