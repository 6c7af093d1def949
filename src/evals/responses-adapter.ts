import type OpenAI from "openai";
import pLimit from "p-limit";
import { RespoolError } from "../core/errors.js";
import { asObject, asObjects, asString, type JsonObject } from "../core/json/values.js";
import { printable } from "../core/printable.js";
import { retrievedSetup } from "../dialects/responses/turn.js";
import { conversationFromResponse } from "../transcript/single.js";
import { clientFor, failureOf } from "./model-call.js";
import type { EvaluationRow } from "./rows/schema.js";
import { conversationRow } from "./rows/to-evaluation-rows.js";

export interface AdapterOptions {
  /** Default: `OPENAI_API_KEY`. A replay needs none. */
  apiKey?: string;
  /** Default: `OPENAI_BASE_URL`, or else OpenAI. */
  baseURL?: string;
  /** How many responses are fetched at once. Default 8. */
  maxConcurrency?: number;
}

type Includable = OpenAI.Responses.ResponseIncludable;

// The API leaves these out unless they are asked for.
const IMAGES: Includable[] = ["message.input_image.image_url", "computer_call_output.output.image_url"];
const HOSTED_RESULTS: Includable[] = ["file_search_call.results", "code_interpreter_call.outputs"];

const NOT_STORED =
  " A response made with store: false cannot be fetched. If it was recorded, use toEvaluationRows or respool export.";

const lacksResults = (item: JsonObject): boolean =>
  HOSTED_RESULTS.some((path) => path.startsWith(`${item.type}.`) && (item.results ?? item.outputs) == null);

const EVERYTHING = { limit: 100, include: [...IMAGES, ...HOSTED_RESULTS] };

/** Follows every page. Lists come newest first. */
async function oldestFirst(list: AsyncIterable<unknown>): Promise<JsonObject[]> {
  const items: unknown[] = [];
  for await (const item of list) items.push(item);
  return asObjects(items).reverse();
}

/** What a `conv_…` held before the response's output, which a list of input items may leave out. */
async function heldBefore(client: OpenAI, { conversation, output }: JsonObject): Promise<JsonObject[]> {
  const [conversationId, firstId] = [asString(asObject(conversation)?.id), asObjects(output)[0]?.id];
  if (!conversationId || !firstId) return [];
  const items = await oldestFirst(client.conversations.items.list(conversationId, EVERYTHING)).catch(
    (error: { status?: number }) => (error.status === 404 ? [] : Promise.reject(error)),
  );
  const end = items.findIndex(({ id }) => id === firstId);
  return end === -1 ? [] : items.slice(0, end);
}

async function fetchRow(client: OpenAI, id: string): Promise<EvaluationRow> {
  const { data, response: reply } = await client.responses.retrieve(id).withResponse();
  let response = data as unknown as JsonObject;
  if (!Array.isArray(response?.output)) throw new Error("the reply is not a response. Check the base URL.");
  // A read derived from recordings already holds all that they do, and asking for more would be a miss.
  if (asObjects(response.output).some(lacksResults) && reply.headers.get("x-respool") !== "derived")
    response = (await client.responses.retrieve(id, { include: HOSTED_RESULTS })) as unknown as JsonObject;

  const input = await oldestFirst(client.responses.inputItems.list(id, EVERYTHING));
  const held = await heldBefore(client, response);
  return conversationRow(conversationFromResponse(response, held.length > input.length ? held : input), {
    retrieved: retrievedSetup(response),
  });
}

/** Reads stored responses as rows, from OpenAI or from a respool proxy. */
export class OpenAIResponsesAdapter {
  readonly #options: AdapterOptions;

  constructor(options: AdapterOptions = {}) {
    const { maxConcurrency = 8 } = options;
    if (!Number.isInteger(maxConcurrency) || maxConcurrency < 1)
      throw new RespoolError("bad_config", "maxConcurrency must be a whole number, 1 or more.");
    this.#options = options;
  }

  /** One row for each id, in their order: the whole conversation that ends in that response. */
  async getEvaluationRows(query: { responseIds: readonly string[] }): Promise<EvaluationRow[]> {
    const ids = query?.responseIds;
    if (!Array.isArray(ids) || ids.some((id) => typeof id !== "string" || !id))
      throw new RespoolError("bad_config", 'getEvaluationRows takes { responseIds: ["resp_…"] }.');
    const { baseURL, apiKey, maxConcurrency = 8 } = this.#options;
    const connection = {
      baseURL,
      apiKey: apiKey || process.env.OPENAI_API_KEY || undefined,
      keyVariable: "OPENAI_API_KEY",
      isDefault: true,
    };
    const client = await clientFor(connection);

    const limit = pLimit(maxConcurrency);
    const rows = new Map<string, EvaluationRow>();
    let failure: RespoolError | undefined;
    const fetchOne = async (id: string): Promise<void> => {
      try {
        if (!failure) rows.set(id, await fetchRow(client, id));
      } catch (error) {
        const { message } = failureOf(error, `Cannot fetch response ${id}`, connection);
        const hint = (error as { status?: number }).status === 404 ? NOT_STORED : "";
        failure ??= new RespoolError("fetch_failed", printable(message + hint));
      }
    };
    // Calls under way are awaited even after a failure, so that none outlives the test that made it.
    await Promise.all([...new Set(ids)].map((id) => limit(fetchOne, id)));
    if (failure) throw failure;
    return ids.flatMap((id) => structuredClone(rows.get(id)) ?? []);
  }
}
