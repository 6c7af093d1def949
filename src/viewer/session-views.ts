import { RespoolError } from "../core/errors.js";
import type { Prices } from "../core/prices.js";
import { pauseIfBusy } from "../core/system/pause.js";
import { redactedLine } from "../evals/row-files.js";
import { eachRow } from "../evals/rows/to-evaluation-rows.js";
import type { Secrets } from "../redaction/secrets.js";
import type { Catalog } from "../store/catalog/catalog.js";
import type { Listed, SessionListing } from "../store/catalog/listing.js";
import { existingSession } from "../store/find-session.js";
import { serializeRecording } from "../store/format.js";
import { DEFAULT_SESSION, withoutSlug } from "../store/names.js";
import { readSession } from "../transcript/reader.js";
import { type Bar, barsOf, totalsOf } from "./bars.js";
import { contentIn, textsIn } from "./blocks.js";
import { numberIn, pageOf, type Query } from "./paging.js";
import { eventsView, rawView, recordingIn } from "./raw-view.js";
import { perRange, type Reading, type RecordingRange, rangeAt, readRange } from "./reading.js";
import { termsOf } from "./terms.js";
import { type Block, type Content, PAGE_SIZE } from "./wire.js";

const SHOWN_DAMAGED = 10;
const KEPT_RANGES = 3;

/** An image is fetched on its own. */
const withoutImageData = (block: Block): Block => {
  const lighter = (content: Content[]): Content[] => content.map((part) => ({ ...part, data: undefined }));
  if (block.kind === "message") return { ...block, content: lighter(block.content) };
  return block.kind === "tool" ? { ...block, output: lighter(block.output) } : block;
};

/** The block that the address points at: a conversation's heading, or what a search found in a file. */
function targetIn(blocks: Block[], query: Query): number | undefined {
  const [file, number] = [query.file, numberIn(query, "conversation")];
  const terms = termsOf(query.q);
  const isWanted = (block: Block): boolean =>
    number ? block.kind === "heading" && block.number === number : file !== undefined && block.file === file;
  const isFound = (block: Block): boolean =>
    isWanted(block) && textsIn(block).some((text) => terms.some((term) => term.test(text)));
  return [isFound, isWanted].map((fits) => blocks.findIndex(fits)).find((index) => index !== -1);
}

/** A call's part of its session's total, which the listing adds up. */
const costIn = (listed: Listed | undefined) => ({ tokens: listed?.tokens, costUsd: listed?.costUsd });

const recordingRows = ({ current, obsolete }: SessionListing): (Listed & { obsolete?: boolean })[] => [
  ...current,
  ...obsolete.map((row) => ({ ...row, obsolete: true })),
];

/** Each takes `?session=`, since a name may hold any character. */
export function sessionViews(catalog: Catalog, secrets: Secrets, prices?: Prices) {
  // So that turning a page reads nothing.
  const readingOf = perRange(readRange, KEPT_RANGES);
  const listingOf = ({ session = DEFAULT_SESSION }: Query) => catalog.session(session);
  const storeOf = ({ session = DEFAULT_SESSION }: Query) => existingSession(catalog.store, session);
  /** The range that holds `file`, or else the one at `from`. */
  const readAt = async (query: Query): Promise<Reading & RecordingRange> => {
    const listing = await listingOf(query);
    const position = listing.current.findIndex(({ file }) => file === query.file);
    const range = rangeAt(listing, position === -1 ? (numberIn(query, "from") ?? 0) : position);
    return { ...(await readingOf(range)), ...range };
  };

  return {
    async session(query: Query) {
      const { row, store, current, damaged } = await listingOf(query);
      const unpriced = current.filter(({ tokens, costUsd }) => tokens && costUsd === undefined);
      return {
        ...row,
        folder: store.shown(),
        unpricedModels: [...new Set(unpriced.flatMap(({ model }) => model ?? []))],
        problems: pageOf(damaged, 0, SHOWN_DAMAGED),
      };
    },
    async steps(query: Query) {
      const { blocks, session, from, of } = await readAt(query);
      const target = targetIn(blocks, query);
      const offset = target === undefined ? numberIn(query, "offset") : target - (target % PAGE_SIZE);
      const page = pageOf(blocks, offset);
      const rows = page.rows.map(withoutImageData);
      return { ...page, rows, target, conversations: session.conversations.length, from, of };
    },
    async image(query: Query): Promise<Response> {
      const { digest } = query;
      const { blocks } = await readAt(query);
      const part = blocks.flatMap(contentIn).find((part) => part.type === "image" && part.digest === digest);
      if (part?.type !== "image")
        throw new RespoolError("unknown_image", "No image is there. Reload the page.", 404);
      return new Response(Buffer.from(part.data ?? "", "base64"), {
        headers: { "content-type": part.mediaType },
      });
    },
    async timeline(query: Query) {
      const { session, current, from, of } = await readAt(query);
      const bars = barsOf(session);
      const page = pageOf(bars, numberIn(query, "offset"));
      const listed = new Map(current.map((one) => [one.file, one]));
      // A wait links to the call after it, whose cost is not its own.
      const callOf = ({ kind, file = "" }: Bar) => (kind === "wait" ? undefined : listed.get(file));
      const rows = page.rows.map((bar) => ({ ...bar, ...costIn(callOf(bar)) }));
      return { ...page, rows, totalMs: totalsOf(bars), from, of };
    },

    async rows(query: Query): Promise<Response> {
      const listing = await listingOf(query);
      // Rows with a turn missing would look complete.
      if (listing.damaged[0]) throw new RespoolError("damaged_file", listing.damaged[0].problem);
      const session = await readSession(listing.store, { files: listing.current.map(({ file }) => file) });
      const rows = eachRow(session, prices);
      let next = rows.next();
      if (next.done)
        throw new RespoolError("no_rows", "This session holds no conversation to make a row of.", 404);
      const lines = new ReadableStream<Uint8Array>({
        async pull(controller) {
          if (next.done) return controller.close();
          controller.enqueue(Buffer.from(redactedLine(next.value, secrets)));
          await pauseIfBusy();
          next = rows.next();
        },
      });
      const headers = { "content-type": "application/jsonl", "content-disposition": "attachment" };
      return new Response(lines, { headers });
    },

    async recordings(query: Query) {
      const listing = await listingOf(query);
      const page = pageOf(recordingRows(listing), numberIn(query, "offset"));
      return { ...page, rows: page.rows.map((row) => catalog.inFull(listing.store, row)) };
    },
    async recording(query: Query) {
      const { file: asked = "" } = query;
      const rows = recordingRows(await listingOf(query));
      const index = rows.findIndex(({ file }) => withoutSlug(file) === withoutSlug(asked));
      const raw = rawView(storeOf(query), rows[index]?.file ?? asked);
      const [previous, next] = [rows[index - 1]?.file, rows[index + 1]?.file];
      return { ...raw, ...costIn(rows[index]), obsolete: rows[index]?.obsolete, previous, next };
    },
    events: (query: Query) =>
      eventsView(recordingIn(storeOf(query), query.file), numberIn(query, "offset"), query.filter),
    file(query: Query): Response {
      const recording = recordingIn(storeOf(query), query.file);
      const headers = { "content-type": "application/json", "content-disposition": "attachment" };
      return new Response(serializeRecording(recording), { headers });
    },
  };
}
