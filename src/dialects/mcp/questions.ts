// A question is a server's request to its client: elicitation, sampling, roots or a ping.
//
// From 2026-07-28 on, a server ends the call with its questions, and the client calls again with the answers. Before that,
// it asks in the middle of the call. Such a call is recorded as if it were of the newer kind, in rounds: each recording
// ends with questions, and the next has their answers in its key.

import { pathToFileURL } from "node:url";
import {
  asObject,
  asObjects,
  asString,
  canonicalJson,
  isSameJson,
  type Json,
  type JsonObject,
  mapStrings,
  omit,
} from "../../core/json/values.js";
import { isQuestion } from "../../core/questions.js";
import type { ToolResult } from "../../core/recording.js";
import { type Message, type MessageId, paramsOf, writeMessage } from "./messages.js";

/** A question as a recording holds it. */
export type Question = {
  /** It is made up when the question is recorded, so that an answer to it finds only the round that followed. */
  id: string;
  method: string;
  params?: Json;
  /** How many calls hold it. Where the transport does not say whose a question is, every call under way does. */
  calls?: number;
};

export interface Answered {
  question: Question;
  answer: Message;
}

export const questionsIn = ({ notifications }: ToolResult): Question[] =>
  asObjects(notifications).filter(isQuestion) as Question[];

export const asking = ({ method, params }: Question, id: MessageId): Message =>
  writeMessage({ id, method, params });

export const answering = ({ id }: Message, answer: Message): Message => writeMessage({ ...answer.body, id });

export const isSameQuestion = ({ method, params }: Question, asked: Message): boolean =>
  method === asked.method &&
  isSameJson(omit(asObject(params) ?? {}, ["_meta"]), omit(paramsOf(asked), ["_meta"]));

export const isPing = ({ method }: Pick<Question, "method">): boolean => method === "ping";

/** A server keeps the client's roots, so they bear on all its later answers. */
export const asksForRoots = ({ method }: Pick<Question, "method">): boolean => method === "roots/list";

/** Gives the answers as they count in a key, in the newer protocol's field. Roots become relative to `project`. */
export function countedAnswers(round: Answered[], project: string): { inputResponses: JsonObject } {
  const projectUrl = pathToFileURL(project).href;
  const fromProject = (text: string): string =>
    `${text}/`.startsWith(`${projectUrl}/`) ? `.${text.slice(projectUrl.length)}` : text;
  const entries = round.map(({ question, answer: { body } }) => {
    const given = body.error ? { error: body.error } : omit(asObject(body.result) ?? {}, ["_meta"]);
    return [question.id, asksForRoots(question) ? mapStrings(given, fromProject) : given];
  });
  return { inputResponses: Object.fromEntries(entries) };
}

/** In the newer generation: what a response that wants input asks, and the state that must come back with the answers. */
export function inputRequiredBy({ body }: Message): { questions?: Json; state?: string } | undefined {
  const { resultType, inputRequests, requestState } = asObject(body.result) ?? {};
  return resultType === "input_required"
    ? { questions: inputRequests, state: asString(requestState) }
    : undefined;
}

export const stateIn = (request: Message): string | undefined => asString(paramsOf(request).requestState);

/** Identifies the call that a request belongs to. All rounds of one call give the same text. */
export const callIn = (request: Message): string =>
  canonicalJson([request.method, omit(paramsOf(request), ["_meta", "inputResponses", "requestState"])]);

export const withState = (request: Message, requestState: string | undefined, id = request.id): Message =>
  writeMessage({ ...request.body, id, params: { ...paramsOf(request), requestState } });
