import type { Dialect } from "../../../core/dialect.js";
import {
  bodyOf,
  type Exchange,
  type RecordedRequest,
  type RecordedResponse,
} from "../../../core/http/exchange.js";
import { asString, type JsonObject } from "../../../core/json/values.js";
import type { HttpRecording } from "../../../core/recording.js";
import type { TurnReading } from "../../../core/turn.js";
import type { Identity } from "../../../matching/identity.js";
import { rewriteJson } from "../../../matching/rewrite.js";
import { substitution } from "../../../matching/variables.js";
import { foldResponse } from "../../openai/replies.js";
import type { Forward, Forwarded, RunView, ServerState, UsedRecording } from "../../server-state.js";
import { conversationOf, conversationRoute, createsResponse, responseRoute } from "../routes.js";
import { readResponsesTurn } from "../turn.js";
import { Archive } from "./archive.js";
import { deriveRead } from "./derive.js";
import { storedResponse } from "./history.js";
import { askAgain, earlierItems, historyAdder, withItems } from "./inline.js";
import { conversationMarks, Ledger } from "./ledger.js";
import { forwardWithHistory } from "./resend.js";
import { stubMarks } from "./stubbed.js";
import { twinsOf } from "./twins.js";

/** A turn that was recorded on a later day saw that day's values in the turns before it. */
function asSeenBy(
  { aliases = {} }: HttpRecording,
  items: JsonObject[] | undefined,
  dialect: Dialect,
): JsonObject[] | undefined {
  const pairs = new Map(Object.entries(aliases).map(([seen, recorded]) => [recorded, seen]));
  return pairs.size ? rewriteJson(items, substitution(pairs, dialect)) : items;
}

export class ResponsesState implements ServerState {
  readonly #ledger = new Ledger();

  constructor(
    private readonly run: RunView,
    private readonly dialect: Dialect,
  ) {}

  marksFor(exchange: Exchange, identity: Identity): HttpRecording["conversation"] {
    const marks = conversationMarks(exchange, identity);
    const ofStubs = createsResponse(exchange.request) && stubMarks(this.#ledger, exchange.request);
    return ofStubs ? { ...marks, ...ofStubs } : marks;
  }

  historyDigest(request: RecordedRequest): string | undefined {
    return this.#ledger.historyDigest(request);
  }

  note(used: UsedRecording): void {
    this.#ledger.note(used);
  }

  noteStubbed(recording: HttpRecording): void {
    const { session, catalog } = this.run;
    const { request, response } = recording;
    const file = asString(foldResponse(response)?.id);
    if (!file) return;
    this.#ledger.stubbed.set(file, { session, file, recording, ids: new Set(catalog.idsIn(recording)) });
    // The id stands for all that the stub was asked and said.
    this.note({ request, response: () => response, marks: { added: file }, take: { file }, how: "replayed" });
  }

  twinsOf(request: RecordedRequest): [string, string][] {
    const id = conversationOf(request);
    return id ? twinsOf(this.#archive(request), id).map((twin) => [id, twin]) : [];
  }

  startOver(): void {
    this.#ledger.startOver();
  }

  derive(request: RecordedRequest, isRepeat: boolean): RecordedResponse | undefined {
    return deriveRead(this.#archive(request), request, isRepeat);
  }

  whyNotDerived({ method, path }: RecordedRequest): string | undefined {
    return method === "GET" && (responseRoute(path) || conversationRoute(path)?.items)
      ? "Nor could it be derived from other recordings. If another session made this id, that one may have been recorded again or pruned."
      : undefined;
  }

  forward(request: RecordedRequest, forward: Forward): Promise<Forwarded> {
    return forwardWithHistory(this.#archive(request), request, forward);
  }

  withItems(request: RecordedRequest, values: "today" | "recorded"): RecordedRequest | undefined {
    const onlyLooking = { ...this.run, consult: () => {} };
    return withItems(new Archive(onlyLooking, this.#ledger, request.upstream, values), request);
  }

  finalReading(recording: HttpRecording): TurnReading | undefined {
    const id = asString(foldResponse(recording.response)?.id) ?? "";
    const final = storedResponse(this.#archive(recording.request, "recorded"), id)?.latest.reply;
    return final && readResponsesTurn(recording, final);
  }

  withHistory(recording: HttpRecording): ReturnType<ServerState["withHistory"]> {
    const { request } = recording;
    const archive = this.#archive(request, "recorded");
    // A conversation grows, so it is read now. A chain is read on demand, since its requests together are huge.
    const held = conversationOf(request) === undefined ? [] : earlierItems(archive, request);
    // Sent as it is, the turn would be added to the real conversation.
    if (!held) return undefined;
    const earlier = () =>
      asSeenBy(
        recording,
        bodyOf(request).previous_response_id ? earlierItems(archive, request) : held,
        this.dialect,
      );
    return (model) => askAgain(request, model, historyAdder(archive, earlier));
  }

  #archive({ upstream }: RecordedRequest, values: "today" | "recorded" = "today"): Archive {
    return new Archive(this.run, this.#ledger, upstream, values);
  }
}
