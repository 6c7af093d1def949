import { asObject } from "../../core/json/values.js";
import { parseDocument } from "./document.js";
import { harInteractions } from "./har.js";
import type { Interaction } from "./interaction.js";
import { badCassette } from "./limits.js";
import { nockInteractions } from "./nock.js";
import { vcrInteractions } from "./vcr.js";

const REMEDY = "Give a VCR cassette, a HAR file, a nock-back fixture or a file of traces.";

/** How other recorders' files begin. Some are several documents or none, so this looks at their text. */
const UNSUPPORTED = {
  httprr: /^httprr trace v\d/,
  httpmock: /^when:\s*$/m,
  aimock: /^\s*\{\s*"fixtures"\s*:/,
  WireMock: /^\s*\{\s*"mappings"\s*:|^\s+"?(bodyPatterns|urlPath|urlPattern|urlPathPattern)"?\s*:/m,
};

function readDocument(parsed: unknown): Iterable<Interaction> {
  if (Array.isArray(parsed) && (parsed.length === 0 || asObject(parsed[0])?.scope))
    return nockInteractions(parsed);
  const document = asObject(parsed) ?? {};
  const entries = asObject(document.log)?.entries;
  if (Array.isArray(entries)) return harInteractions(entries);
  if (Array.isArray(document.interactions)) return vcrInteractions(document.interactions, "vcrpy");
  if (Array.isArray(document.http_interactions)) return vcrInteractions(document.http_interactions, "ruby");
  throw badCassette("It has no list named interactions, http_interactions or log.entries", REMEDY);
}

/** The content tells the format, and the file's name does not count. */
export async function readCassette(bytes: Buffer): Promise<Iterable<Interaction>> {
  try {
    return readDocument(await parseDocument(bytes));
  } catch (error) {
    const start = new TextDecoder().decode(bytes.subarray(0, 2000));
    const [format] = Object.entries(UNSUPPORTED).find(([, sign]) => sign.test(start)) ?? [];
    throw format ? badCassette(`It is in ${format}'s format, which is unsupported`, REMEDY) : error;
  }
}
