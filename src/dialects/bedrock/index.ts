import type { Dialect, Fields } from "../../core/dialect.js";
import { asObject, asString } from "../../core/json/values.js";
import { anthropic } from "../anthropic/index.js";
import { judgeReply } from "../outcome.js";
import { binaryFrames, readable } from "./frames.js";
import { bedrockKeyParts, keyPath, withCountedBodyOpen } from "./key.js";
import { converses, isBedrockRoute, isStreamed, withoutAccount, withRoute } from "./routes.js";
import { converseEvent, endsStream, eventDeltas, foldReply, holdsException, isClaudes } from "./stream.js";
import { readBedrockTurn } from "./turn.js";
import { bedrockWriter } from "./writer.js";

const CLAUDE = anthropic.text.fields;
const STRUCTURE = [...CLAUDE.structure, "stopReason", "format"];

const FIELDS: Fields = {
  ...CLAUDE,
  structure: new Set(STRUCTURE),
  fixed: new Set([...CLAUDE.fixed, ...STRUCTURE, "toolUseId"]),
  opaque: new Set([...CLAUDE.opaque, "redactedContent"]),
  mediaOrData: new Set([...CLAUDE.mediaOrData, "bytes", "images", "inputImage"]),
  toolArguments: new Set([...CLAUDE.toolArguments, "json"]),
  toolResults: new Set([...CLAUDE.toolResults, "json"]),
};

const EXCEPTIONS = new Map([
  [401, "UnrecognizedClientException"],
  [403, "AccessDeniedException"],
  [404, "ResourceNotFoundException"],
  [408, "ModelTimeoutException"],
  [424, "ModelErrorException"],
  [429, "ThrottlingException"],
  [503, "ServiceUnavailableException"],
]);

/** AWS may send these errors with a 400, though their cause is the load or the credentials, and not the request. */
const NOT_THE_REQUEST = /Throttl|Quota|Token|Signature|Expired|AccessDenied|UnrecognizedClient/;

/** `invoke` takes as headers what Converse takes in its body. */
const GUARDRAIL_HEADERS = ["guardrailidentifier", "guardrailversion", "trace"].map(
  (name) => `x-amzn-bedrock-${name}`,
);

/** Converse, `invoke`, token counts and guardrails. Of the bodies that `invoke` carries, it reads Claude's and Nova's. */
export const bedrock: Dialect = {
  name: "bedrock",
  claims: isBedrockRoute,
  framing: binaryFrames,
  dialogue: {
    instructions: ["system"],
    parameters: [
      ...(anthropic.dialogue?.parameters ?? []),
      "toolConfig",
      "inferenceConfig",
      "outputConfig",
      "guardrailConfig",
      "performanceConfig",
      "serviceTier",
      "additionalModelRequestFields",
    ],
  },
  key: {
    parts: bedrockKeyParts,
    path: keyPath,
    respell: (keyed, path) => (keyed.anthropic_version && anthropic.key.respell?.(keyed, path)) || keyed,
    featureHeaders: GUARDRAIL_HEADERS,
    countedHeader: (name, value) => (GUARDRAIL_HEADERS.includes(name) ? withoutAccount(value) : undefined),
    question: anthropic.key.question,
    // A stream has a route of its own.
    asksForStream: () => false,
    isToolResult: (path) => /^messages\[\d+\]\.content\[\d+\]\.(toolResult|content)\b/.test(path),
  },
  effects: { isStateful: ({ path }) => path.startsWith("/v1/async-invoke") },
  credentials: anthropic.credentials,
  text: { fields: FIELDS, deltas: eventDeltas, opened: withCountedBodyOpen },
  replies: {
    keptHeaders: ["content-type", "retry-after", "x-amzn-requestid", "x-amzn-errortype", "x-amzn-bedrock-*"],
    endsStream,
    outcome(given, request) {
      const response = readable(given);
      if (holdsException(response) || NOT_THE_REQUEST.test(response.headers["x-amzn-errortype"] ?? ""))
        return "transient";
      return judgeReply(response, request, {
        isWholeStream: (frames) => frames.findLast(endsStream) !== undefined,
        isAlwaysJson: request && (bedrockWriter.accepts(request) || isStreamed(request)),
        holdsAnswer: (reply) =>
          !request || (!isStreamed(request) && (!converses(request) || "output" in reply)),
      });
    },
    errorBody: (message, status) => ({
      __type: EXCEPTIONS.get(status) ?? (status < 500 ? "ValidationException" : "InternalServerException"),
      message,
    }),
  },
  reader: {
    fold: foldReply,
    describeEvent(event) {
      if (isClaudes(event)) return anthropic.reader.describeEvent(event);
      const { start, stopReason, message } = converseEvent(event);
      return { gist: asString(asObject(asObject(start)?.toolUse)?.name ?? stopReason ?? message) };
    },
    readTurn: readBedrockTurn,
    askAgain: (request, model) =>
      bedrockWriter.accepts(request) ? { request: withRoute(request, { model }) } : undefined,
  },
  writer: bedrockWriter,
};
