import { isEventStream, type RecordedResponse } from "../../../core/exchange.js";
import { asObject, asObjects, asString, type JsonObject } from "../../../core/json.js";
import { eventsOf } from "../../../core/sse.js";
import { rewriteJson, rewriteResponse } from "../../../matching/rewrite.js";
import type { Run } from "../../../pipeline/run.js";
import { byTime } from "../../../store/entries.js";
import { foldReply } from "../../fold.js";
import { inputItems } from "../items.js";
import { bodyOf, conversationRoute, isItemReference } from "../routes.js";
import { idsIn } from "./file-ids.js";
import type { Located } from "./id-index.js";

/** The recordings as one request sees them: found by id, and with today's values for variables. */
export class Archive {
  #knowsOwnFiles = false;

  constructor(
    readonly run: Run,
    /** One provider's ids say nothing about another's. */
    readonly upstream: string | undefined,
    private readonly values: "today" | "recorded" = "today",
  ) {}

  /** Oldest first. It looks at what this run has used, then at one session after another, until it has enough. */
  find(id: string, isEnough: (found: Located[]) => boolean): Located[] {
    const own = this.#usedByRun(id);
    if (isEnough(own)) return own.sort(byTime);
    let found: Located[] = [];
    for (const more of this.run.engine.index.bySession(id, this.run.session)) {
      if (more.length === 0) continue;
      found = found.concat(this.#ofUpstream(more));
      if (isEnough(found)) break;
    }
    return found.sort(byTime);
  }

  isHome({ session }: Located): boolean {
    return session.folder === this.run.session.folder;
  }

  /** What this run reads without having replayed it must not be pruned as unused. */
  consult(sources: (Located | undefined)[]): void {
    for (const source of sources) if (source && this.isHome(source)) this.run.consulted.add(source.file);
  }

  /** A run that made the thing itself sees it until it gets to the deletion. Others see how its session left it. */
  isDeleted(id: string, found: Located[], origin: Located): boolean {
    if (this.run.state.deleted.has(id)) return true;
    if (this.isHome(origin) && this.run.state.used.files.has(origin.file)) return false;
    const deletion = found.find(
      ({ session, recording: { request } }) =>
        request.method === "DELETE" &&
        !conversationRoute(request.path)?.items &&
        session.folder === origin.session.folder,
    );
    this.consult([deletion]);
    return deletion !== undefined;
  }

  response(source: Located): RecordedResponse {
    const todaysValues = this.#todaysValues(source);
    const { response } = source.recording;
    return todaysValues ? rewriteResponse(response, todaysValues) : response;
  }

  reply(source: Located): JsonObject {
    return this.#todaysValues(source) ? (foldReply(this.response(source)) ?? {}) : source.reply;
  }

  input(source: Located): JsonObject[] {
    const body = bodyOf(source.recording.request);
    const todaysValues = this.#todaysValues(source);
    const items = inputItems(body.input ?? body.items);
    return (todaysValues ? rewriteJson(items, todaysValues) : items).map((item) => this.resolve(item));
  }

  /** Encrypted reasoning differs from event to event, and clients send back what `done` had. */
  output(source: Located): JsonObject[] {
    const { response } = source.recording;
    const output = asObjects(this.reply(source).output);
    if (!isEventStream(response) || !output.some((item) => item.encrypted_content)) return output;
    const done = eventsOf(response.body.filter((frame) => frame.includes("response.output_item.done")));
    return output.map((item) => {
      const blob = done.map((event) => asObject(event.item)).find((other) => other?.id === item.id);
      return blob?.encrypted_content ? { ...item, encrypted_content: blob.encrypted_content } : item;
    });
  }

  /** The item that a reference points at, or the reference itself when no recording holds it. */
  resolve(item: JsonObject): JsonObject {
    const id = isItemReference(item) ? asString(item.id) : undefined;
    if (id === undefined) return item;
    const itemIn = (source: Located): JsonObject | undefined =>
      [...this.output(source), ...asObjects(this.reply(source).data)].find((other) => other.id === id);
    const holders = this.find(id, (found) => found.some(itemIn)).filter(itemIn);
    // Listings leave out inline media and encrypted reasoning.
    const source = holders.findLast(({ reply }) => reply.output) ?? holders.at(-1);
    this.consult([source]);
    return (source && itemIn(source)) ?? item;
  }

  /** Most ids that a run asks about are its own, and those cost no look at the rest of the folder. */
  #usedByRun(id: string): Located[] {
    const { session, takes, state, engine } = this.run;
    for (const file of this.#knowsOwnFiles ? [] : takes.usedFiles()) {
      const recording = state.used.files.has(file) ? undefined : session.readIfSound(file);
      if (recording) state.used.set(file, undefined, idsIn(recording));
    }
    this.#knowsOwnFiles = true;
    return this.#ofUpstream(engine.index.holders(id, session, state.used));
  }

  #ofUpstream(found: Located[]): Located[] {
    return found.filter(({ recording }) => recording.request.upstream === this.upstream);
  }

  #todaysValues({ recording: { kind, aliases } }: Located) {
    return this.values === "today"
      ? this.run.rebinding.forReplay({ kind, aliases }, undefined, true)
      : undefined;
  }
}
