import { asList, asObjects, fieldsOf, type Json, type JsonObject } from "../../core/json/values.js";

/** The API takes one object for a list of one. */
export const listOf = (value: Json | undefined): JsonObject[] => asObjects(asList(value)).map(fieldsOf);

/** Splits `/v1/models/<model>:<method>`, also below a project of Vertex AI. */
export function methodRoute(path: string): { model?: string; method?: string } {
  const [, model, method] = /\/(?:models|tunedModels|endpoints)\/([^/:]+):(\w+)$/.exec(path) ?? [];
  return { model, method };
}

export const generatesContent = (path: string): boolean => /:(streamG|g)enerateContent$/.test(path);

/** Python decodes bytes and sends them back in the URL-safe alphabet. */
export const standardBase64 = (text: string): string =>
  text
    .replaceAll("-", "+")
    .replaceAll("_", "/")
    .padEnd(Math.ceil(text.length / 4) * 4, "=");
