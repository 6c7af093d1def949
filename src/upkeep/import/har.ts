import {
  asNumber,
  asObject,
  asObjects,
  asString,
  type JsonObject,
  parseJson,
} from "../../core/json/values.js";
import {
  headerIn,
  headersFrom,
  type Interaction,
  isForm,
  type Message,
  required,
  statusFrom,
  timeFrom,
} from "./interaction.js";

/** `mimeType` stands in for a content type that the exporter left out of the headers. */
function headersOf({ headers }: JsonObject, { mimeType }: JsonObject): Message["headers"] {
  // Polly writes a repeated header as a list.
  const given = asObjects(headers).flatMap(({ name, value }) =>
    name ? headersFrom({ [`${name}`]: value }) : [],
  );
  const lacksType =
    headerIn({ headers: given }, "content-type") === undefined && asString(mimeType)?.includes("/");
  return lacksType ? [...given, ["content-type", `${mimeType}`]] : given;
}

function bytesOf(content: JsonObject): Buffer {
  const text = asString(content.text) ?? "";
  const encoding = content._isBinary ? "hex" : (content.encoding ?? content._encoding);
  if (encoding !== "base64" && encoding !== "hex") return Buffer.from(text);
  // Polly writes a list of chunks, each encoded by itself.
  const list = text.startsWith("[") ? parseJson(text) : undefined;
  const chunks = Array.isArray(list) ? list : [text];
  return Buffer.concat(chunks.map((chunk) => Buffer.from(asString(chunk) ?? "", encoding)));
}

function requestFrom(request: JsonObject): Message {
  const posted = asObject(request.postData) ?? {};
  const headers = headersOf(request, posted);
  const body = bytesOf(posted);
  // Browsers leave files out of a form, or write their bytes as text. Then the length no longer fits.
  const length = Number(headerIn({ headers }, "content-length") ?? body.length);
  const isLost = isForm({ headers }) && (body.length === 0 || body.length !== length);
  return { headers, body: isLost ? undefined : body };
}

/** Browsers cut a long body short, or leave it out. Polly's `size` is that of the text, however it is encoded. */
function replyFrom(response: JsonObject, content: JsonObject): Pick<Interaction, "status" | "response"> {
  const body = bytesOf(content);
  const size = asNumber(content.size) ?? 0;
  const isShort = body.length < size && asString(content.text)?.length !== size;
  return {
    status: isShort && body.length > 0 ? 0 : (statusFrom(response.status) ?? 0),
    response: { headers: headersOf(response, content), body: isShort ? undefined : body },
  };
}

/** In the order in which they were sent, which HAR does not promise. */
export function harInteractions(entries: unknown[]): Interaction[] {
  const interactions = entries.map((entry, index): Interaction => {
    const number = index + 1;
    const fields = asObject(entry) ?? {};
    const request = required(asObject(fields.request), number, "request");
    const response = asObject(fields.response) ?? {};
    const content = asObject(response.content) ?? {};
    return {
      number,
      method: required(asString(request.method), number, "method").toUpperCase(),
      url: required(asString(request.url), number, "URL"),
      request: requestFrom(request),
      ...replyFrom(response, content),
      startedAt: timeFrom(fields.startedDateTime),
      durationMs: asNumber(fields.time),
    };
  });
  if (interactions.some(({ startedAt }) => startedAt === undefined)) return interactions;
  return interactions.sort((a, b) => (a.startedAt ?? 0) - (b.startedAt ?? 0));
}
