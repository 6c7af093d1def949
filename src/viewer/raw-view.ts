import type { Dialect } from "../core/dialect.js";
import { RespoolError } from "../core/errors.js";
import { type Exchange, isJsonLines, isStream, type RecordedResponse } from "../core/http/exchange.js";
import { frameData } from "../core/http/sse.js";
import { asObject, asString, parseJson } from "../core/json/values.js";
import { excerpt } from "../core/printable.js";
import type { Recording } from "../core/recording.js";
import { dialectOf, linksOf } from "../dialects/index.js";
import { type Listed, listed } from "../store/catalog/listing.js";
import { isCallName } from "../store/names.js";
import type { SessionStore } from "../store/store.js";
import { describeTraced } from "./blocks.js";
import { writtenOutput } from "./exchange-blocks.js";
import { formatBytes } from "./format.js";
import { pageOf } from "./paging.js";
import { numbersIn, shownJson, shownText } from "./shown-json.js";

interface RawView extends Listed {
  path: string;
  note?: string;
  traced?: string;
  status?: number;
  headers?: Record<string, string>;
  request: string;
  /** For a stream, the response that its events add up to. */
  reply: string;
  events?: number;
  /** Of an MCP request: its server and what else counts, and what the server sent before its result. */
  remote?: string;
  notifications?: string;
}

export function recordingIn(session: SessionStore, file = ""): Recording {
  const recording = isCallName(file) && !file.includes("\0") && session.read(file);
  if (recording) return recording;
  const message = `${session.shown()} has no recording ${JSON.stringify(file)}. It may have been pruned or rekeyed.`;
  throw new RespoolError("unknown_recording", message, 404);
}

const dataOf = (response: RecordedResponse, frame: string): string =>
  isJsonLines(response) ? frame.trim() : frameData(frame);

function shownReply({ request, response }: Exchange): string {
  const text = response.body.join("");
  if (response.encoding) return `(${formatBytes(Buffer.byteLength(text, "base64"))} of binary data)`;
  if (!isStream(response)) return shownText(text) ?? text;
  const folded = dialectOf(request).reader.fold(response);
  const numbers = response.body.flatMap((frame) => numbersIn(dataOf(response, frame)));
  return folded ? shownJson(folded, numbers) : text;
}

export function rawView(session: SessionStore, file: string): RawView {
  const recording = recordingIn(session, file);
  const common = {
    ...listed(file, recording, linksOf(recording)),
    path: session.shown(file),
    note: recording.note,
  };
  if (recording.kind === "tool") {
    const { input, output, error, remote, notifications } = recording;
    const reply = error ? shownJson(error) : (shownText(writtenOutput(recording) ?? "") ?? shownJson(output));
    return {
      ...common,
      request: shownJson(input),
      reply,
      remote: remote && shownJson(remote),
      notifications: notifications && shownJson(notifications),
    };
  }
  const { request, response } = recording;
  return {
    ...common,
    label: `${common.label}${request.query ? `?${request.query}` : ""}`,
    traced: recording.traced && describeTraced(recording.traced),
    status: response.status,
    headers: response.headers,
    request: shownJson(request.body, request.exactIntegers),
    reply: shownReply(recording),
    events: isStream(response) ? response.body.length : undefined,
  };
}

function eventRow(response: RecordedResponse, frame: string, index: number, dialect: Dialect) {
  const data = dataOf(response, frame);
  const event = asObject(parseJson(data)) ?? {};
  const [delta] = dialect.text.deltas(event).flatMap(({ holder, field }) => asString(holder[field]) ?? []);
  const { type, gist } = dialect.reader.describeEvent(event);
  return {
    index,
    atMs: response.times?.[index],
    type: /^event: ?(.*)/m.exec(frame)?.[1] ?? type ?? "data",
    preview:
      delta === undefined ? excerpt(gist ?? (data || frame), 120) : JSON.stringify(delta.slice(0, 120)),
    data: shownText(data) ?? frame,
  };
}

/** One page of a stream's events, of those whose text holds `filter`. */
export function eventsView(recording: Recording, offset = 0, filter = "") {
  if (recording.kind === "tool" || !isStream(recording.response)) return pageOf<never>([]);
  const { response } = recording;
  const wanted = filter.toLowerCase();
  const frames = [...response.body.entries()].filter(
    ([, frame]) => !wanted || frame.toLowerCase().includes(wanted),
  );
  const page = pageOf(frames, offset);
  return {
    ...page,
    rows: page.rows.map(([index, frame]) => eventRow(response, frame, index, dialectOf(recording.request))),
  };
}
