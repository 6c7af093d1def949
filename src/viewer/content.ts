import { hash } from "node:crypto";
import { type Json, mapStrings } from "../core/json/values.js";
import { excerpt } from "../core/printable.js";
import type { Part, ToolCall } from "../core/turn.js";
import { citedSource, generatedImage } from "../dialects/items/facts.js";
import { formatBytes } from "./format.js";
import { shownJson, shownText } from "./shown-json.js";
import type { Content } from "./wire.js";

// Not SVG, which can hold scripts.
const INLINE_IMAGE = /^data:(image\/(?:png|jpe?g|gif|webp|avif));base64,/i;

const sizeOf = (base64: string): string => formatBytes(Math.floor(base64.length * 0.75));

const attachment = (kind: string, ...details: (string | undefined)[]): Content => ({
  type: "attachment",
  text: [kind, details.filter(Boolean).join(", ")].filter(Boolean).join(": "),
});

function image(url: string): Content {
  const [prefix, mediaType] = INLINE_IMAGE.exec(url) ?? [];
  if (!prefix || !mediaType)
    return attachment(url.startsWith("data:") ? "Image, not shown" : "Image, not fetched", excerpt(url, 300));
  const data = url.slice(prefix.length);
  return {
    type: "image",
    text: `Image: ${mediaType}, ${sizeOf(data)}`,
    mediaType,
    digest: hash("sha256", data),
    data,
  };
}

function partContent(part: Part): Content {
  switch (part.type) {
    case "text":
    case "refusal":
      return part.text ? { type: part.type, text: part.text } : attachment("Empty");
    case "image":
      return part.url ? image(part.url) : attachment("Image", part.fileId);
    case "file":
      return attachment(
        "File",
        part.filename,
        part.fileId,
        part.url && excerpt(part.url, 300),
        part.data && sizeOf(part.data),
      );
    case "audio":
      return attachment("Audio", part.format, part.data && sizeOf(part.data), part.transcript);
    case "other":
      return { type: "json", text: shownJson(part.raw) };
  }
}

/** A part, and the sources that it cites. */
export function contentOf(part: Part): Content[] {
  const cited = (part.type === "text" && part.annotations) || [];
  const sources = new Set(cited.map((annotation) => citedSource(annotation).join(", ")).filter(Boolean));
  return [partContent(part), ...[...sources].map((source) => attachment("Cites", source))];
}

/** The texts of a value that stand under one of these fields, at any depth. */
export function textsUnder(fields: RegExp, value: Json = null): string[] {
  const texts: string[] = [];
  mapStrings(value, (text, field) => {
    if (text && fields.test(field)) texts.push(text);
    return text;
  });
  return texts;
}

const ONE_LINE = 72;

const jsonContent = (text: string): Content => ({
  type: "json",
  text: text.length <= ONE_LINE ? text.replace(/\n */g, " ") : text,
});

/** A tool's arguments or result: JSON laid out for reading, and any other text as it is. */
export function valueContent(value: Json): Content {
  if (typeof value !== "string") return jsonContent(shownJson(value));
  const json = /^\s*[[{]/.test(value) && shownText(value);
  return json ? jsonContent(json) : { type: "text", text: value };
}

export function toolOutput({ call, result, output, error }: ToolCall): Content[] {
  const generated = generatedImage(call);
  if (generated) return [image(generated)];
  if (result?.parts.some(({ type }) => type === "image" || type === "file"))
    return result.parts.flatMap(contentOf);
  const shown = output === undefined ? [] : [valueContent(output)];
  return error && !shown[0]?.text.includes(error.message)
    ? [{ type: "text", text: error.message }, ...shown]
    : shown;
}
