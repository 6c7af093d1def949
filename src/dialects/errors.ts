import type { HttpRecording, ToolResult } from "../core/recording.js";
import { readTurn } from "./index.js";

type Stored = Pick<HttpRecording, "kind" | "request" | "response"> | ({ kind: "tool" } & ToolResult);

/** Whether a recording holds an error. An error is provisional, so it never replaces a success. */
export function holdsError(recording: Stored): boolean {
  if (recording.kind === "tool") return recording.error !== undefined;
  return recording.response.status >= 400 || readTurn(recording).turn.error !== undefined;
}
