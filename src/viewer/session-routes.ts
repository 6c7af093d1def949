import { type Context, Hono } from "hono";
import { RespoolError } from "../core/errors.js";
import type { Prices } from "../core/prices.js";
import { redactedLines } from "../evals/row-files.js";
import { toEvaluationRows } from "../evals/rows/to-evaluation-rows.js";
import type { Secrets } from "../redaction/secrets.js";
import type { Catalog } from "../store/catalog.js";
import { existingSession } from "../store/find-session.js";
import { serializeRecording } from "../store/format.js";
import type { SessionListing } from "../store/listing.js";
import { DEFAULT_SESSION } from "../store/names.js";
import { numberIn, pageOf } from "./paging.js";
import { eventsView, rawView, recordingIn } from "./raw-view.js";
import { type Reading, Readings } from "./reading.js";
import {
  type BarsPage,
  type Block,
  type BlocksPage,
  type Content,
  PAGE_SIZE,
  type RawView,
  type RecordingRow,
  type SessionView,
} from "./wire.js";

const SHOWN_DAMAGED = 10;

const contentIn = (block: Block | undefined): Content[] =>
  block?.kind === "message" ? block.content : block?.kind === "tool" ? block.output : [];

function withoutImageData(block: Block): Block {
  const content = contentIn(block).map((part) => ({ ...part, data: undefined }));
  if (block.kind === "message") return { ...block, content };
  return block.kind === "tool" ? { ...block, output: content } : block;
}

function blocksPage({ blocks, session }: Reading, context: Context): BlocksPage {
  const [file, number] = [context.req.query("file"), numberIn(context, "conversation")];
  const index = blocks.findIndex((block) =>
    number ? block.kind === "heading" && block.number === number : file && block.file === file,
  );
  const target = index === -1 ? undefined : index;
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

const recordingRows = ({ current, obsolete }: SessionListing): RecordingRow[] => [
  ...current,
  ...obsolete.map((row) => ({ ...row, obsolete: true })),
];

/** Each takes `?session=`, since a name may hold any character. */
export function sessionRoutes(catalog: Catalog, secrets: Secrets, prices?: Prices): Hono {
  const readings = new Readings();
  const digestOf = ({ req }: Context): Promise<SessionListing> =>
    catalog.session(req.query("session") ?? DEFAULT_SESSION);
  const readingOf = async (context: Context): Promise<Reading> => readings.of(await digestOf(context));
  const fileOf = ({ req }: Context) =>
    [
      existingSession(catalog.store, req.query("session") ?? DEFAULT_SESSION),
      req.query("file") ?? "",
    ] as const;
  const app = new Hono();

  app.get("/session", async (context) => {
    const { row, store, damaged } = await digestOf(context);
    return context.json<SessionView>({
      ...row,
      folder: store.shown(),
      problems: pageOf(damaged, 0, SHOWN_DAMAGED),
    });
  });
  app.get("/steps", async (context) => context.json(blocksPage(await readingOf(context), context)));
  app.get("/image", async (context) => {
    const { blocks } = await readingOf(context);
    const part = contentIn(blocks[numberIn(context, "step") ?? 0])[numberIn(context, "part") ?? 0];
    if (part?.type !== "image")
      throw new RespoolError("unknown_image", "No image is there. Reload the page.", 404);
    return new Response(Buffer.from(part.data ?? "", "base64"), {
      headers: { "content-type": part.mediaType },
    });
  });
  app.get("/timeline", async (context) => {
    const { bars } = await readingOf(context);
    const totalMs = { model: 0, tool: 0, wait: 0, other: 0 };
    for (const { kind, durationMs } of bars) totalMs[kind] += durationMs;
    return context.json<BarsPage>({ ...pageOf(bars, numberIn(context, "offset")), totalMs });
  });

  app.get("/rows", async (context) => {
    const digest = await digestOf(context);
    // Rows with a turn missing would look complete.
    if (digest.damaged[0]) throw new RespoolError("damaged_file", digest.damaged[0].problem);
    const rows = toEvaluationRows((await readings.of(digest)).session, { prices });
    if (rows.length === 0)
      throw new RespoolError("no_rows", "This session holds no conversation to make a row of.", 404);
    const headers = { "content-type": "application/jsonl", "content-disposition": "attachment" };
    return new Response(new Blob([...redactedLines(rows, secrets)]), { headers });
  });

  app.get("/recordings", async (context) =>
    context.json(pageOf(recordingRows(await digestOf(context)), numberIn(context, "offset"))),
  );
  app.get("/recording", async (context) => {
    const raw = rawView(...fileOf(context));
    const rows = recordingRows(await digestOf(context));
    const index = rows.findIndex(({ file }) => file === raw.file);
    const [previous, next] = [rows[index - 1]?.file, rows[index + 1]?.file];
    return context.json<RawView>({ ...raw, obsolete: rows[index]?.obsolete, previous, next });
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
