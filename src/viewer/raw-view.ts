import { RespoolError } from "../core/errors.js";
import { isEventStream, type RecordedResponse } from "../core/exchange.js";
import { asObject, asObjects, asString, parseJson } from "../core/json.js";
import { excerpt } from "../core/printable.js";
import { frameData } from "../core/sse.js";
import { foldReply } from "../dialects/fold.js";
import type { Recording } from "../store/format.js";
import { parseFileName } from "../store/names.js";
import type { SessionStore } from "../store/store.js";
import { digestOf } from "./digest.js";
import { formatBytes } from "./format.js";
import { pageOf } from "./paging.js";
import { shownJson } from "./shown-json.js";
import type { EventRow, Page, RawView } from "./wire.js";

export function recordingIn(session: SessionStore, file: string): Recording {
  const recording = parseFileName(file) && !file.includes("\0") && session.read(file);
  if (recording) return recording;
  const message = `${session.shown()} has no recording ${JSON.stringify(file)}. It may have been pruned or rekeyed.`;
  throw new RespoolError("unknown_recording", message, 404);
}

function shownReply(response: RecordedResponse): string {
  const text = response.body.join("");
  if (response.encoding) return `(${formatBytes(Buffer.byteLength(text, "base64"))} of binary data)`;
  const value = isEventStream(response) ? foldReply(response) : parseJson(text);
  return value === undefined ? text : shownJson(value);
}

export function rawView(session: SessionStore, file: string): RawView {
  const recording = recordingIn(session, file);
  const common = { ...digestOf(file, recording), path: session.shown(file), note: recording.note };
  if (recording.kind === "tool") {
    const { input, output, error } = recording;
    return { ...common, request: shownJson(input), reply: shownJson(error ?? output) };
  }
  const { request, response } = recording;
  return {
    ...common,
    what: `${common.what}${request.query ? `?${request.query}` : ""}`,
    status: response.status,
    headers: response.headers,
    request: shownJson(request.body),
    reply: shownReply(response),
    events: isEventStream(response) ? response.body.length : undefined,
  };
}

function eventRow(frame: string, index: number, atMs: number | undefined): EventRow {
  const data = frameData(frame);
  const value = parseJson(data);
  const event = asObject(value);
  const chatDelta = asObject(asObjects(event?.choices)[0]?.delta);
  const delta = asString(event?.delta) ?? asString(chatDelta?.content);
  const item = asObject(event?.item);
  const gist = [event?.text, event?.arguments, item?.name, item?.type, asObject(event?.response)?.status]
    .map(asString)
    .find(Boolean);
  return {
    index,
    atMs,
    type: asString(event?.type) ?? /^event: ?(.*)/m.exec(frame)?.[1] ?? asString(event?.object) ?? "data",
    preview:
      delta === undefined ? excerpt(gist ?? (data || frame), 120) : JSON.stringify(delta.slice(0, 120)),
    data: value === undefined ? frame : shownJson(value),
  };
}

/** One page of a stream's events, of those whose text holds `filter`. */
export function eventsView(recording: Recording, offset = 0, filter = ""): Page<EventRow> {
  if (recording.kind === "tool" || !isEventStream(recording.response)) return pageOf([]);
  const { body, times } = recording.response;
  const wanted = filter.toLowerCase();
  const frames = [...body.entries()].filter(([, frame]) => !wanted || frame.toLowerCase().includes(wanted));
  const page = pageOf(frames, offset);
  return { ...page, rows: page.rows.map(([index, frame]) => eventRow(frame, index, times?.[index])) };
}
