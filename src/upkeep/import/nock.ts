import { asObject, asString, type JsonObject } from "../../core/json/values.js";
import { headerIn, headersFrom, type Interaction, required, statusFrom, timeFrom } from "./interaction.js";

/** Older versions write names and values in turn, in one list. */
function replyHeaders({ rawHeaders, headers }: JsonObject): unknown {
  if (!Array.isArray(rawHeaders)) return rawHeaders ?? headers;
  return Object.fromEntries(rawHeaders.flatMap((name, at) => (at % 2 ? [] : [[name, rawHeaders[at + 1]]])));
}

const isHex = (value: unknown): value is string => typeof value === "string" && !/[^\da-f]/.test(value);

/** nock keeps JSON parsed, and bytes as hex. */
const bytesOf = (body: unknown, isBinary: boolean): Buffer =>
  isBinary
    ? Buffer.concat([body].flat().map((chunk) => Buffer.from(asString(chunk) ?? "", "hex")))
    : Buffer.from(asString(body ?? "") ?? JSON.stringify(body));

export function* nockInteractions(entries: unknown[]): Generator<Interaction> {
  for (const [index, entry] of entries.entries()) {
    const number = index + 1;
    const fields = asObject(entry) ?? {};
    const { body, response } = fields;
    const headers = headersFrom(replyHeaders(fields));
    // A compressed reply is a list of its chunks.
    const isChunked =
      headerIn({ headers }, "content-encoding") && Array.isArray(response) && response.every(isHex);
    yield {
      number,
      method: required(asString(fields.method), number, "method").toUpperCase(),
      url:
        required(asString(fields.scope), number, "scope") + required(asString(fields.path), number, "path"),
      request: { headers: headersFrom(fields.reqheaders), body: bytesOf(body, isHex(body)) },
      status: required(statusFrom(fields.status), number, "status"),
      response: { headers, body: bytesOf(response, Boolean(isChunked || fields.responseIsBinary)) },
      startedAt: timeFrom(headerIn({ headers }, "date")),
    };
  }
}
