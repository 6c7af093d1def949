import { asObject } from "../../core/json.js";
import { parseDocument } from "./document.js";
import { harInteractions } from "./har.js";
import type { Interaction } from "./interaction.js";
import { badCassette } from "./limits.js";
import { vcrInteractions } from "./vcr.js";

/** The content tells the dialect, and the file's name does not count. */
export async function readCassette(bytes: Buffer): Promise<Iterable<Interaction>> {
  const document = asObject(await parseDocument(bytes)) ?? {};
  const entries = asObject(document.log)?.entries;
  if (Array.isArray(entries)) return harInteractions(entries);
  const interactions = document.interactions ?? document.http_interactions;
  if (Array.isArray(interactions)) return vcrInteractions(interactions);
  throw badCassette(
    "It has no list named interactions, http_interactions or log.entries",
    "Give a VCR cassette or a HAR file.",
  );
}
