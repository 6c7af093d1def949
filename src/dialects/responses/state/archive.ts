import { bodyOf, type RecordedResponse } from "../../../core/http/exchange.js";
import { asObjects, asString, type JsonObject } from "../../../core/json/values.js";
import { rewriteJson, rewriteResponse } from "../../../matching/rewrite.js";
import type { Located } from "../../../store/catalog/catalog.js";
import { byTime } from "../../../store/entries.js";
import { inputItems, isItemReference } from "../../items/read.js";
import { foldResponse } from "../../openai/replies.js";
import { doneItems } from "../../openai/streams.js";
import type { RunView } from "../../server-state.js";
import { conversationRoute } from "../routes.js";
import type { Ledger } from "./ledger.js";

export interface Found extends Located {
  /** The recorded reply, folded. */
  reply: JsonObject;
}

const folded = new WeakMap<Located, Found>();

function withReply(located: Located): Found {
  const found = folded.get(located) ?? { ...located, reply: foldResponse(located.recording.response) ?? {} };
  folded.set(located, found);
  return found;
}

/** The recordings as one request sees them: found by id, and with today's values for variables. */
export class Archive {
  #knowsOwnFiles = false;

  constructor(
    readonly run: RunView,
    readonly ledger: Ledger,
    /** One provider's ids say nothing about another's. */
    readonly upstream: string | undefined,
    private readonly values: "today" | "recorded" = "today",
  ) {}

  /** Oldest first. It looks at what this run has used, then at one session after another, until it has enough. */
  find(id: string, isEnough: (found: Found[]) => boolean): Found[] {
    const own = this.#usedByRun(id);
    if (isEnough(own)) return own.sort(byTime);
    let found: Found[] = [];
    for (const more of this.run.catalog.bySession(id, this.run.session)) {
      if (more.length === 0) continue;
      found = found.concat(this.#ofUpstream(more));
      if (isEnough(found)) break;
    }
    return found.sort(byTime);
  }

  /** A file of the run's own session. */
  read(file: string): Found | undefined {
    const located = this.ledger.stubbed.get(file) ?? this.run.catalog.read(this.run.session, file);
    return located && withReply(located);
  }

  /** Those of the run's own session that name the id. */
  atHome(id: string): Found[] {
    const [own = []] = this.run.catalog.bySession(id, this.run.session);
    return own.map(withReply);
  }

  isHome({ session }: Found): boolean {
    return session.folder === this.run.session.folder;
  }

  /** What this run reads without having replayed it must not be pruned as unused. */
  consult(sources: (Found | undefined)[]): void {
    for (const source of sources)
      if (source && this.isHome(source) && !this.ledger.stubbed.has(source.file))
        this.run.consult(source.file);
  }

  /** A run that made the thing itself sees it until it gets to the deletion. Others see how its session left it. */
  isDeleted(id: string, found: Found[], origin: Found): boolean {
    if (this.ledger.deleted.has(id)) return true;
    if (this.isHome(origin) && this.ledger.used.files.has(origin.file)) return false;
    const deletion = found.find(
      ({ session, recording: { request } }) =>
        request.method === "DELETE" &&
        !conversationRoute(request.path)?.items &&
        session.folder === origin.session.folder,
    );
    this.consult([deletion]);
    return deletion !== undefined;
  }

  response(source: Found): RecordedResponse {
    const todaysValues = this.#todaysValues(source);
    const { response } = source.recording;
    return todaysValues ? rewriteResponse(response, todaysValues) : response;
  }

  reply(source: Found): JsonObject {
    return this.#todaysValues(source) ? (foldResponse(this.response(source)) ?? {}) : source.reply;
  }

  input(source: Found): JsonObject[] {
    const body = bodyOf(source.recording.request);
    const todaysValues = this.#todaysValues(source);
    const items = inputItems(body.input ?? body.items);
    return (todaysValues ? rewriteJson(items, todaysValues) : items).map((item) => this.resolve(item));
  }

  /** Encrypted reasoning differs from event to event, and clients send back what `done` had. */
  output(source: Found): JsonObject[] {
    const { response } = source.recording;
    const output = asObjects(this.reply(source).output);
    if (!output.some((item) => item.encrypted_content)) return output;
    const done = doneItems(response);
    return output.map((item) => {
      const blob = done.find((other) => other.id === item.id);
      return blob?.encrypted_content ? { ...item, encrypted_content: blob.encrypted_content } : item;
    });
  }

  /** The item that a reference points at, or the reference itself when no recording holds it. */
  resolve(item: JsonObject): JsonObject {
    const id = isItemReference(item) ? asString(item.id) : undefined;
    if (id === undefined) return item;
    const itemIn = (source: Found): JsonObject | undefined =>
      [...this.output(source), ...asObjects(this.reply(source).data)].find((other) => other.id === id);
    const holders = this.find(id, (found) => found.some(itemIn)).filter(itemIn);
    // Listings leave out inline media and encrypted reasoning.
    const source = holders.findLast(({ reply }) => reply.output) ?? holders.at(-1);
    this.consult([source]);
    return (source && itemIn(source)) ?? item;
  }

  /** Most ids that a run asks about are its own, and those cost no look at the rest of the folder. */
  #usedByRun(id: string): Found[] {
    const { session, catalog } = this.run;
    const { used } = this.ledger;
    for (const file of this.#knowsOwnFiles ? [] : this.run.usedFiles()) {
      const recording = used.files.has(file) ? undefined : session.readIfSound(file);
      if (recording) used.set(file, catalog.idsIn(recording));
    }
    this.#knowsOwnFiles = true;
    const stubbed = [...this.ledger.stubbed.values()].filter(({ ids }) => ids.has(id));
    return this.#ofUpstream([...catalog.holders(id, session, used), ...stubbed]);
  }

  #ofUpstream(found: Located[]): Found[] {
    return found.filter(({ recording }) => recording.request.upstream === this.upstream).map(withReply);
  }

  #todaysValues({ recording }: Found) {
    return this.values === "today" ? this.run.todaysValues(recording) : undefined;
  }
}
