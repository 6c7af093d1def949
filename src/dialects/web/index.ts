import type { Dialect } from "../../core/dialect.js";
import { bodyOf, isRestCall } from "../../core/http/exchange.js";
import { parsePath } from "../../core/json/paths.js";
import { cautiously, generic, toolData } from "../generic/index.js";
import { readOtherCall } from "../openai/replies.js";
import { mayChangeAnswer } from "./headers.js";

/** A call to an intercepted host that asks no model. Nothing is known of it, so all of a request counts. */
export const web: Dialect = {
  ...generic,
  name: "web",
  claims: isRestCall,
  key: {
    ...generic.key,
    parts: ({ body }) => body,
    featureHeaders: undefined,
    countedHeader(name, value) {
      if (!mayChangeAnswer(name, value)) return undefined;
      return name === "content-type" ? value.replace(/; *boundary=[^;]*/i, "") : value;
    },
    question: () => "",
  },
  effects: {
    ...generic.effects,
    isStateful: () => true,
    // A read changes nothing, and a model is a model at any host.
    mayActOnFailure: (request) =>
      !/^(GET|HEAD)$/.test(request.method) &&
      !(bodyOf(request).model && /\/(completions|embeddings|responses)$/.test(request.path)),
    outlivesClient: undefined,
    answeredOn: undefined,
  },
  credentials: {
    ...generic.credentials,
    inRequest: ["password", "*.password", "*.*.password", "assertion", "client_assertion"].map(parsePath),
    areNamed: true,
    inReply: [],
  },
  text: { ...generic.text, fields: toolData.text.fields },
  replies: {
    ...generic.replies,
    keptHeaders: [
      ...generic.replies.keptHeaders,
      ...["allow", "content-language", "content-location", "etag", "last-modified", "link"],
      ...["ratelimit*", "x-*page*", "x-*cursor*", "x-total*"],
    ],
    outcome: cautiously({ mayBePage: true, errorsMayBeData: true }),
    recordsConflicts: true,
    recordsRedirects: true,
  },
  reader: {
    ...generic.reader,
    // A field named `model` or `usage` means something else here, so only a failure is read.
    readTurn: ({ request, response }) =>
      readOtherCall(
        { request: { ...request, body: undefined }, response },
        response.status < 400 ? {} : generic.reader.fold(response),
      ),
  },
};
