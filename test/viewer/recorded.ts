// Writes scripted sessions straight to disk, with times of the test's choosing.
import { hash } from "node:crypto";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { jsonResponse } from "../../src/core/http/exchange.ts";
import { slugify } from "../../src/matching/slug.ts";
import { serializeRecording } from "../../src/store/format.ts";
import { sessionFolder } from "../../src/store/names.ts";
import { summarizeHttp, summarizeTool } from "../../src/transcript/summary.ts";
import { eventsFor, frameOf, responseFor, says } from "../support/replies.ts";

export const PIXEL =
  "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==";

export const resultOf = (call, output) => ({
  type: "function_call_output",
  call_id: call.call_id,
  output: typeof output === "string" ? output : JSON.stringify(output),
});

function streamOf(reply, durationMs) {
  const body = eventsFor(reply).map(frameOf);
  const times = body.map((_, index) => Math.round(durationMs * (0.3 + (0.7 * index) / body.length)));
  return { status: 200, headers: { "content-type": "text/event-stream" }, body, times };
}

export function scriptedSession(dir, session, { daysAgo = 0 } = {}) {
  const folder = join(dir, sessionFolder(session));
  mkdirSync(folder, { recursive: true });
  const files = [];
  let now = Date.now() - daysAgo * 86_400_000 - 30_000;

  function write(recording, durationMs) {
    const key = hash("sha256", `${session}${files.length}`).slice(0, 20);
    const file = `${slugify(recording.summary.asked, 30) || "call"}.${key}.json`;
    const common = {
      respool: 1,
      note: "scripted",
      session,
      recordedAt: new Date(now).toISOString(),
      durationMs,
    };
    writeFileSync(join(folder, file), serializeRecording({ ...common, ...recording }));
    files.push(file);
    now += durationMs;
  }

  function exchange(request, response, durationMs = 100) {
    write({ kind: "http", summary: summarizeHttp(request, response), request, response }, durationMs);
  }

  return {
    folder,
    files,
    exchange,
    /** Changes a file's text, as a person would. */
    edit(index, change) {
      const path = join(folder, files[index]);
      writeFileSync(path, change(readFileSync(path, "utf8")));
    },
    wait(ms) {
      now += ms;
    },
    /** Returns the history to send next. */
    turn(fields, answer, durationMs = 100) {
      const body = { model: "gpt-5", ...fields };
      const output = [answer].flat().map((item) => (typeof item === "string" ? says(item) : item));
      const reply = responseFor(body, output);
      const response = body.stream ? streamOf(reply, durationMs) : jsonResponse(200, reply);
      exchange({ method: "POST", path: "/v1/responses", body }, response, durationMs);
      return [
        ...(Array.isArray(body.input) ? body.input : [{ role: "user", content: body.input }]),
        ...output,
      ];
    },
    tool(toolName, input, result, durationMs = 50) {
      write(
        { kind: "tool", summary: summarizeTool(toolName, input, result), toolName, input, ...result },
        durationMs,
      );
    },
  };
}
