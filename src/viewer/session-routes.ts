import { type Context, Hono } from "hono";
import { RespoolError } from "../core/errors.js";
import type { Prices } from "../core/prices.js";
import { pauseIfBusy } from "../core/system/pause.js";
import { redactedLine } from "../evals/row-files.js";
import { eachRow } from "../evals/rows/to-evaluation-rows.js";
import type { Secrets } from "../redaction/secrets.js";
import type { Catalog } from "../store/catalog/catalog.js";
import type { SessionListing } from "../store/catalog/listing.js";
import { existingSession } from "../store/find-session.js";
import { serializeRecording } from "../store/format.js";
import { DEFAULT_SESSION, withoutSlug } from "../store/names.js";
import { readSession } from "../transcript/reader.js";
import { barsOf, totalsOf } from "./bars.js";
import { contentIn, textsIn } from "./blocks.js";
import { numberIn, pageOf } from "./paging.js";
import { eventsView, rawView, recordingIn } from "./raw-view.js";
import { perRange, type Reading, type RecordingRange, rangeAt, readRange } from "./reading.js";
import { termsOf } from "./terms.js";
import {
  type BarsPage,
  type Block,
  type BlocksPage,
  type CallCost,
  type Content,
  PAGE_SIZE,
  type RangeBounds,
  type RawView,
  type RecordingRow,
  type SessionView,
} from "./wire.js";

const SHOWN_DAMAGED = 10;
const KEPT_RANGES = 3;

/** An image is fetched on its own. */
const withoutImageData = (block: Block): Block => {
  const lighter = (content: Content[]): Content[] => content.map((part) => ({ ...part, data: undefined }));
  if (block.kind === "message") return { ...block, content: lighter(block.content) };
  return block.kind === "tool" ? { ...block, output: lighter(block.output) } : block;
};

/** The block that the address points at: a conversation's heading, or what a search found in a file. */
function targetIn(blocks: Block[], context: Context): number | undefined {
  const [file, number] = [context.req.query("file"), numberIn(context, "conversation")];
  const terms = termsOf(context.req.query("q"));
  const isWanted = (block: Block): boolean =>
    number ? block.kind === "heading" && block.number === number : file !== undefined && block.file === file;
  const isFound = (block: Block): boolean =>
    isWanted(block) && textsIn(block).some((text) => terms.some((term) => term.test(text)));
  return [isFound, isWanted].map((fits) => blocks.findIndex(fits)).find((index) => index !== -1);
}

function blocksPage({ blocks, session }: Reading, context: Context): Omit<BlocksPage, keyof RangeBounds> {
  const target = targetIn(blocks, context);
  const page = pageOf(
    blocks,
    target === undefined ? numberIn(context, "offset") : target - (target % PAGE_SIZE),
  );
  return {
    ...page,
    rows: page.rows.map(withoutImageData),
    target,
    conversations: session.conversations.length,
  };
}

/** A call's part of its session's total, which the listing adds up. */
const costIn = ({ tokens, costUsd }: CallCost = {}): CallCost => ({ tokens, costUsd });

const recordingRows = ({ current, obsolete }: SessionListing): RecordingRow[] => [
  ...current,
  ...obsolete.map((row) => ({ ...row, obsolete: true })),
];

/** Each takes `?session=`, since a name may hold any character. */
export function sessionRoutes(catalog: Catalog, secrets: Secrets, prices?: Prices): Hono {
  // So that turning a page reads nothing.
  const readingOf = perRange(readRange, KEPT_RANGES);
  const listingOf = ({ req }: Context): Promise<SessionListing> =>
    catalog.session(req.query("session") ?? DEFAULT_SESSION);
  /** The range that holds `file`, or else the one at `from`. */
  const readAt = async (context: Context): Promise<Reading & RecordingRange> => {
    const listing = await listingOf(context);
    const wanted = context.req.query("file");
    const position = listing.current.findIndex(({ file }) => file === wanted);
    const range = rangeAt(listing, position === -1 ? (numberIn(context, "from") ?? 0) : position);
    return { ...(await readingOf(range)), ...range };
  };
  const fileOf = ({ req }: Context) =>
    [
      existingSession(catalog.store, req.query("session") ?? DEFAULT_SESSION),
      req.query("file") ?? "",
    ] as const;
  const app = new Hono();

  app.get("/session", async (context) => {
    const { row, store, current, damaged } = await listingOf(context);
    const unpriced = current.filter(({ tokens, costUsd }) => tokens && costUsd === undefined);
    return context.json<SessionView>({
      ...row,
      folder: store.shown(),
      unpricedModels: [...new Set(unpriced.flatMap(({ model }) => model ?? []))],
      problems: pageOf(damaged, 0, SHOWN_DAMAGED),
    });
  });
  app.get("/steps", async (context) => {
    const { from, of, ...reading } = await readAt(context);
    return context.json<BlocksPage>({ ...blocksPage(reading, context), from, of });
  });
  app.get("/image", async (context) => {
    const digest = context.req.query("digest");
    const { blocks } = await readAt(context);
    const part = blocks.flatMap(contentIn).find((part) => part.type === "image" && part.digest === digest);
    if (part?.type !== "image")
      throw new RespoolError("unknown_image", "No image is there. Reload the page.", 404);
    return new Response(Buffer.from(part.data ?? "", "base64"), {
      headers: { "content-type": part.mediaType },
    });
  });
  app.get("/timeline", async (context) => {
    const { session, current, from, of } = await readAt(context);
    const bars = barsOf(session);
    const page = pageOf(bars, numberIn(context, "offset"));
    const listed = new Map(current.map((one) => [one.file, one]));
    const rows = page.rows.map((bar) =>
      // A wait links to the call after it, whose cost is not its own.
      bar.kind === "wait" ? bar : { ...bar, ...costIn(listed.get(bar.file ?? "")) },
    );
    return context.json<BarsPage>({ ...page, rows, totalMs: totalsOf(bars), from, of });
  });

  app.get("/rows", async (context) => {
    const listing = await listingOf(context);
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
  });

  app.get("/recordings", async (context) => {
    const listing = await listingOf(context);
    const page = pageOf(recordingRows(listing), numberIn(context, "offset"));
    return context.json({ ...page, rows: page.rows.map((row) => catalog.inFull(listing.store, row)) });
  });
  app.get("/recording", async (context) => {
    const [session, asked] = fileOf(context);
    const rows = recordingRows(await listingOf(context));
    const index = rows.findIndex(({ file }) => withoutSlug(file) === withoutSlug(asked));
    const raw = rawView(session, rows[index]?.file ?? asked);
    const [previous, next] = [rows[index - 1]?.file, rows[index + 1]?.file];
    return context.json<RawView>({
      ...raw,
      ...costIn(rows[index]),
      obsolete: rows[index]?.obsolete,
      previous,
      next,
    });
  });
  app.get("/events", (context) =>
    context.json(
      eventsView(recordingIn(...fileOf(context)), numberIn(context, "offset"), context.req.query("filter")),
    ),
  );
  app.get("/file", (context) => {
    const recording = recordingIn(...fileOf(context));
    const headers = { "content-type": "application/json", "content-disposition": "attachment" };
    return new Response(serializeRecording(recording), { headers });
  });
  return app;
}
