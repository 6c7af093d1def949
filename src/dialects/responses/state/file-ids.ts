import { asObjects, asString } from "../../../core/json.js";
import type { HttpRecording, Recording } from "../../../store/format.js";
import { foldReply } from "../../fold.js";
import { conversationOf, responseRoute } from "../routes.js";

export const touchesState = (recording: Recording | undefined): recording is HttpRecording =>
  recording?.kind === "http" &&
  recording.response.status < 300 &&
  /^\/v1\/(responses|conversations)/.test(recording.request.path);

/** The responses, conversations and items that an exchange made, read or changed. */
export function idsIn(recording: Recording | undefined): string[] {
  if (!touchesState(recording)) return [];
  const { request, response } = recording;
  const reply = foldReply(response) ?? {};
  const ids = [
    reply.id,
    responseRoute(request.path)?.id,
    conversationOf(request),
    ...[...asObjects(reply.output), ...asObjects(reply.data)].map(({ id }) => id),
  ];
  return [...new Set(ids.flatMap((id) => asString(id) ?? []))];
}

/** Which files of one folder name which ids. */
export class FileIds {
  readonly files = new Map<string, { stamp: string | undefined; ids: string[] }>();
  readonly #holders = new Map<string, Set<string>>();

  holdersOf(id: string): string[] {
    return [...(this.#holders.get(id) ?? [])];
  }

  set(file: string, stamp: string | undefined, ids: string[]): void {
    this.forget(file);
    this.files.set(file, { stamp, ids });
    for (const id of ids) this.#holders.set(id, (this.#holders.get(id) ?? new Set<string>()).add(file));
  }

  forget(file: string): void {
    for (const id of this.files.get(file)?.ids ?? []) {
      this.#holders.get(id)?.delete(file);
      if (this.#holders.get(id)?.size === 0) this.#holders.delete(id);
    }
    this.files.delete(file);
  }
}
