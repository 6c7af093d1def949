import { Agent, OpenAIConversationsSession, OpenAIProvider, Runner, tool } from "@openai/agents";
import { WebSocket } from "undici";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { calls, reasons } from "../../support/replies.ts";
import { temporaryDir } from "../../support/setting.ts";
import { model, pass } from "../../support/state.ts";
import { statefulUpstream, textsOf } from "../../support/upstreams/stateful-upstream.ts";

// Node 20 has none, and the SDK looks for the global.
vi.stubGlobal("WebSocket", WebSocket);

const weather = tool({
  name: "weather",
  description: "The weather in a city.",
  parameters: z.object({ city: z.string() }),
  execute: ({ city }) => `sun in ${city}`,
});
const agent = new Agent({ name: "Guide", model, tools: [weather] });

function script({ context }) {
  const last = context.at(-1);
  if (last.role === "user") return [reasons("Hm"), calls("weather", { city: textsOf([last])[0] })];
  return textsOf(context.filter(({ type }) => type === "function_call_output")).join(", ");
}

const byPreviousResponse = () => (last) => ({ previousResponseId: last?.lastResponseId });
const WAYS = {
  previousResponseId: { link: byPreviousResponse },
  conversationId: {
    async link(openai) {
      const { id } = await openai.conversations.create({});
      return () => ({ conversationId: id });
    },
  },
  OpenAIConversationsSession: {
    link(client) {
      const session = new OpenAIConversationsSession({ client });
      return () => ({ session });
    },
  },
  "its WebSocket transport": { link: byPreviousResponse, useResponsesWebSocket: true },
};

describe.for(Object.entries(WAYS))("an agent with %s", ([, { link, useResponsesWebSocket = false }]) => {
  const app = (cities) => async (openai) => {
    const modelProvider = new OpenAIProvider({ openAIClient: openai, useResponsesWebSocket });
    const runner = new Runner({ modelProvider, tracingDisabled: true });
    const optionsAfter = await link(openai);
    let last = null;
    for (const city of cities) last = await runner.run(agent, city, optionsAfter(last));
    await modelProvider.close();
    return last.finalOutput;
  };

  test.for(["auto", "record"])("is recorded in %s, and replays with the upstream gone", async (mode) => {
    const dir = temporaryDir();
    const openai = await statefulUpstream(script);
    const recorded = await pass({ dir, upstream: openai.url, mode }, app(["Oslo", "Rome"]));
    await openai.close();

    const replayed = await pass({ dir }, app(["Oslo", "Rome"]));

    expect(recorded.result).toBe("sun in Oslo, sun in Rome");
    expect(replayed).toMatchObject({ result: recorded.result, problems: [] });
    expect(replayed.counts.replayed).toBe(recorded.counts.recorded);
    expect(openai.sockets.map(({ messages }) => messages.length)).toEqual(useResponsesWebSocket ? [4] : []);
  });

  test("carries on with a changed second turn after the first has expired", async () => {
    const dir = temporaryDir();
    const openai = await statefulUpstream(script);
    await pass({ dir, upstream: openai.url }, app(["Oslo", "Rome"]));
    openai.expire();

    for (const options of [{ dir, upstream: openai.url }, { dir }]) {
      expect(await pass(options, app(["Oslo", "Lima", "Bern"]))).toMatchObject({
        result: "sun in Oslo, sun in Lima, sun in Bern",
        problems: [],
      });
    }
  });
});
