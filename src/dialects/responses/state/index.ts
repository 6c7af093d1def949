import type { Dialect } from "../../../core/dialect.js";
import type { RecordedRequest } from "../../../core/http/exchange.js";
import { asString, type JsonObject } from "../../../core/json/values.js";
import type { HttpRecording } from "../../../core/recording.js";
import { rewriteJson } from "../../../matching/rewrite.js";
import { substitution } from "../../../matching/variables.js";
import { foldResponse } from "../../openai/replies.js";
import type { RunView, ServerState } from "../../server-state.js";
import { conversationOf, conversationRoute, createsResponse, previousOf, responseRoute } from "../routes.js";
import { readResponsesTurn } from "../turn.js";
import { Archive } from "./archive.js";
import { deriveRead } from "./derive.js";
import { storedResponse } from "./history.js";
import { askAgain, earlierItems, withEarlier, withItems } from "./inline.js";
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

export function responsesState(run: RunView, dialect: Dialect): ServerState {
  const ledger = new Ledger();
  const archiveFor = ({ upstream }: RecordedRequest, values?: "recorded") =>
    new Archive(run, ledger, upstream, values);
  return {
    historyDigest: (request) => ledger.historyDigest(request),
    note: (used) => ledger.note(used),
    startOver: () => ledger.startOver(),
    derive: (request, isRepeat) => deriveRead(archiveFor(request), request, isRepeat),
    forward: (request, forward) => forwardWithHistory(archiveFor(request), request, forward),

    marksFor(exchange, identity) {
      const marks = conversationMarks(exchange, identity);
      const ofStubs = createsResponse(exchange.request) && stubMarks(ledger, exchange.request);
      return ofStubs ? { ...marks, ...ofStubs } : marks;
    },

    noteStubbed(recording) {
      const { session, catalog } = run;
      const { request, response } = recording;
      const file = asString(foldResponse(response)?.id);
      if (!file) return;
      ledger.stubbed.set(file, { session, file, recording, ids: new Set(catalog.idsIn(recording)) });
      // The id stands for all that the stub was asked and said.
      ledger.note({
        request,
        response: () => response,
        marks: { added: file },
        take: { file },
        how: "replayed",
      });
    },

    twinsOf(request) {
      const id = conversationOf(request);
      return id ? twinsOf(archiveFor(request), id).map((twin) => [id, twin]) : [];
    },

    whyNotDerived: ({ method, path }) =>
      method === "GET" && (responseRoute(path) || conversationRoute(path)?.items)
        ? "Nor could it be derived from other recordings. If another session made this id, that one may have been recorded again or pruned."
        : undefined,

    withItems(request, values) {
      const onlyLooking = { ...run, consult: () => {} };
      return withItems(new Archive(onlyLooking, ledger, request.upstream, values), request);
    },

    finalReading(recording) {
      const id = asString(foldResponse(recording.response)?.id) ?? "";
      const final = storedResponse(archiveFor(recording.request, "recorded"), id)?.latest.reply;
      return final && readResponsesTurn(recording, final);
    },

    withHistory(recording) {
      const { request } = recording;
      const archive = archiveFor(request, "recorded");
      // A conversation grows, so it is read now. A chain is read on demand, since its requests together are huge.
      const held = conversationOf(request) === undefined ? [] : earlierItems(archive, request);
      // Sent as it is, the turn would be added to the real conversation.
      if (!held) return undefined;
      return (model) => {
        const earlier = previousOf(request) ? earlierItems(archive, request) : held;
        return askAgain(request, model, (body) =>
          withEarlier(archive, body, asSeenBy(recording, earlier, dialect)),
        );
      };
    },
  };
}
