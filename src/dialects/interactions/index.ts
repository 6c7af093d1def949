import type { Fields, Links } from "../../core/dialect.js";
import { bodyOf, type Exchange } from "../../core/http/exchange.js";
import { parsePath, withoutPaths } from "../../core/json/paths.js";
import { asObject, asString, isObject, type Json, type JsonObject } from "../../core/json/values.js";
import { isUnfinished } from "../../core/turn.js";
import { sortResults } from "../call-ids.js";
import { gemini } from "../gemini/index.js";
import { textOf } from "../items/read.js";
import { judgeReply } from "../outcome.js";
import type { ListedDialect } from "../server-state.js";
import { asksForStream } from "../styles.js";
import { withoutProject } from "../vertex/routes.js";
import { askAgain, interactionHistory } from "./history.js";
import { creates, idInPath, previousOf, ROUTE } from "./routes.js";
import { inputSteps } from "./steps.js";
import { endsInteraction, foldInteraction, stepDeltas } from "./stream.js";
import { readInteractionTurn } from "./turn.js";
import { interactionWriter } from "./writer.js";

const STRUCTURE = ["type", "event_type", "object", "role", "status", "model", "agent", "mime_type"];
const IDS = ["id", "call_id", "event_id", "interaction_id", "previous_interaction_id", "environment_id"];

const FIELDS: Fields = {
  structure: new Set(STRUCTURE),
  fixed: new Set([...STRUCTURE, ...IDS, "signature"]),
  opaque: new Set(["continuation_token"]),
  // A tool may well have a `signature` of its own, so that name closes only what is base64.
  media: new Set(["signature"]),
  mediaOrData: new Set(["data"]),
  prose: /^(text|input|content|system_instruction|arguments|result|name|message|code|query)$/,
  toolArguments: new Set(["arguments", "result"]),
  toolResults: new Set(["result", "text"]),
};

const resultOf = (step: Json): string | undefined =>
  isObject(step) && step.type === "function_result" ? asString(step.call_id) : undefined;

function countedParts(body: JsonObject): Json {
  const input = Array.isArray(body.input) ? sortResults(body.input, resultOf) : body.input;
  return withoutPaths({ ...body, input }, ["labels"]);
}

function linksOf({ request, response }: Exchange): Links {
  const reply = (response.status < 300 && foldInteraction(response)) || {};
  const [id, read, previous] = [asString(reply.id), idInPath(request), previousOf(request)];
  return {
    ids: [...new Set([id ?? [], (response.status < 300 && read) || []].flat())],
    buildsOn: previous ? [previous] : [],
    began: creates(request) && isUnfinished(reply.status) ? id : undefined,
    read,
  };
}

/** Gemini's Interactions API, on Vertex AI too, with the history that its server keeps. */
export const interactions: ListedDialect = {
  name: "interactions",
  claims: ({ upstream, path }) => (upstream === "gemini" || upstream === "vertex") && ROUTE.test(path),
  dialogue: {
    instructions: ["system_instruction"],
    parameters: ["generation_config", "safety_settings", "response_mime_type", "webhook_config"],
    replyShape(body) {
      const {
        speech_config = null,
        image_config = null,
        video_config = null,
      } = asObject(body.generation_config) ?? {};
      return [speech_config, image_config, video_config];
    },
    demands: ({ response_format = null, response_mime_type = null }) => ({
      format: [response_format, response_mime_type],
    }),
  },
  key: {
    path: withoutProject,
    parts: ({ body }) => (isObject(body) ? countedParts(body) : body),
    question: (keyed) =>
      textOf(inputSteps(asObject(keyed)?.input).findLast(({ type }) => type === "user_input")?.content),
    asksForStream,
    isToolResult: (path) => /^input\[\d+\]\.result\b/.test(path),
  },
  effects: {
    // An environment is a sandbox that keeps its files from call to call.
    isStateful: (request) => !creates(request) || Boolean(bodyOf(request).environment),
    objectUse: (request) => (creates(request) ? "asks" : "reads"),
    leansOnServerState: (request) => previousOf(request) !== undefined,
    outlivesClient: (request) => bodyOf(request).background === true,
  },
  credentials: {
    inRequest: ["tools[*].headers.*", "tools[*].*.api_key"].map(parsePath),
    inReply: [parsePath("tools[*].headers.*")],
    inQuery: ["key"],
  },
  text: { fields: FIELDS, deltas: stepDeltas },
  replies: {
    keptHeaders: ["content-type", "retry-after"],
    endsStream: endsInteraction,
    outcome(response, request) {
      const asks = !request || creates(request);
      // A plain reply to a call that asked for a stream is judged as any other, since it has `steps`.
      return judgeReply(response, request && { ...request, body: undefined }, {
        isWholeStream: (frames) => frames.some(endsInteraction),
        isAlwaysJson: asks,
        holdsAnswer: ({ id, steps }) => id !== undefined || steps !== undefined,
        // A poll that reports a failed interaction has itself succeeded.
        errorsMayBeData: !asks && response.status < 400,
      });
    },
    errorBody: gemini.replies.errorBody,
  },
  reader: {
    fold: foldInteraction,
    describeEvent({ event_type, step, delta, interaction }) {
      const { name, type, status } = asObject(step ?? delta ?? interaction) ?? {};
      return { type: asString(event_type), gist: asString(name ?? type ?? status) };
    },
    readTurn: readInteractionTurn,
    links: linksOf,
    askAgain,
  },
  writer: interactionWriter,
  openState: interactionHistory,
};
