// The real SDKs against a real server, whose replies no script of ours has written.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { toEvaluationRows } from "../../../src/evals/index.ts";
import { loadSession, startProxy } from "../../../src/index.ts";
import { respool } from "../../support/cli.ts";
import { APIS, clientsFor } from "./clients.ts";
import { MODEL, startLlama } from "./server.ts";

const ANSWER = "Sunny in Tromsø";
const question = { role: "user", content: "How is the weather?" };
const failureOf = ({ status, message }) => ({ status, message });

/** Each case has a session of its own. `check` gets what the app got, and the session's rows. */
const CASES = Object.entries(APIS).flatMap(([api, { ask, carryOn }]) =>
  [false, true].flatMap((isStreamed) => {
    const style = `${api}/${isStreamed ? "streamed" : "plain"}`;
    return [
      {
        session: `${style}/answer`,
        app: (clients) => ask(clients, [question], { isStreamed }),
        check(_reply, rows) {
          expect(rows).toMatchObject([
            {
              messages: [question, { role: "assistant", content: ANSWER }],
              rollout_status: { message: "Rollout finished" },
              // Each API reports cached tokens in its own way, and the totals must come out the same.
              execution_metadata: { usage: { prompt_tokens: 38, completion_tokens: 6 } },
            },
          ]);
        },
      },
      {
        session: `${style}/tool`,
        async app(clients) {
          const call = await ask(clients, [question], { isStreamed, hasTools: true });
          const history = [question, ...carryOn(call, "12 degrees")];
          return [call, await ask(clients, history, { isStreamed, hasTools: true })];
        },
        check(_replies, rows) {
          const [{ id, function: called }] = rows[0].messages[1].tool_calls;
          expect([called.name, JSON.parse(called.arguments)]).toEqual(["weather", { city: "Oslo" }]);
          expect(rows).toMatchObject([
            {
              tools: [{ function: { name: "weather" } }],
              messages: [
                question,
                { role: "assistant" },
                { role: "tool", tool_call_id: id, content: "12 degrees" },
                { role: "assistant", content: ANSWER },
              ],
            },
          ]);
        },
      },
      {
        session: `${style}/token-limit`,
        app: (clients) => ask(clients, [question], { isStreamed, limit: 2 }),
        check(_reply, [{ messages, rollout_status }]) {
          expect(messages[1].content).toBe("Sunny in");
          // The server calls such a reply of its Responses API completed.
          if (api !== "responses") expect(rollout_status.message).toContain("cut short");
        },
      },
      {
        session: `${style}/too-long`,
        app: (clients) =>
          ask(clients, [{ role: "user", content: "z".repeat(3000) }], { isStreamed }).catch(failureOf),
        check(failure, rows) {
          expect(failure.status).toBe(400);
          expect(rows).toMatchObject([
            { rollout_status: { message: expect.stringContaining("context size") } },
          ]);
        },
      },
    ];
  }),
);

CASES.push(
  {
    session: "responses/no-server-state",
    async app({ openai: { responses } }) {
      const { id } = await responses.create({ model: MODEL, input: "Today?" });
      return responses
        .create({ model: MODEL, input: "Tomorrow?", previous_response_id: id })
        .catch(failureOf);
    },
    check(failure, rows) {
      expect(failure).toMatchObject({
        status: 400,
        message: expect.stringContaining("previous_response_id"),
      });
      expect(rows).toMatchObject([
        { rollout_status: { message: expect.stringContaining("previous_response_id") } },
      ]);
    },
  },
  {
    session: "embeddings",
    app: ({ openai }) => openai.embeddings.create({ model: MODEL, input: ["sun", "rain"] }),
    check({ data }, rows) {
      expect(data.map(({ embedding }) => embedding.length)).toEqual([32, 32]);
      expect(rows).toEqual([]);
    },
  },
);

const environment = process.env.LLAMA_CPP_DIR;

describe.skipIf(!environment)("a real llama.cpp server (needs LLAMA_CPP_DIR)", () => {
  const recorded = new Map();
  let folder = "";
  let dir = "";
  let upstream = "";

  /** Runs an app behind a proxy, and returns what it got, the replies as they came to it, and the run's problems. */
  async function play(mode, { session, app }) {
    const proxy = await startProxy({ config: false, dir, session, mode, upstream, log() {} });
    const replies = [];
    const watchingFetch = async (...request) => {
      const reply = await fetch(...request);
      replies.push({ status: reply.status, body: await reply.clone().text() });
      return reply;
    };
    const result = await app(clientsFor(proxy.url, watchingFetch));
    return { result, replies, problems: (await proxy.close()).problems };
  }

  const overlongEmbedding = {
    session: "overlong-embedding",
    app: ({ openai }) => openai.embeddings.create({ model: MODEL, input: "z".repeat(1000) }).catch(failureOf),
  };

  beforeAll(async () => {
    folder = mkdtempSync(join(tmpdir(), "respool-llama-"));
    dir = join(folder, "recordings");
    const llama = await startLlama(environment, folder);
    upstream = llama.url;
    try {
      for (const each of [...CASES, overlongEmbedding]) recorded.set(each, await play("auto", each));
    } finally {
      await llama.stop();
    }
  });

  afterAll(() => rmSync(folder, { recursive: true, force: true }));

  test.for(CASES)("$session is recorded, and gives its rows", (each) => {
    const { result, problems } = recorded.get(each);
    expect(problems).toEqual([]);
    each.check(result, toEvaluationRows(loadSession(each.session, { dir })));
  });

  test.for(CASES)("$session replays byte for byte with the server stopped", async (each) => {
    expect(await play("strict", each)).toEqual(recorded.get(each));
  });

  test("the server's 500 reaches the app, and is not kept as an answer", async () => {
    expect(recorded.get(overlongEmbedding).result.status).toBe(500);
    expect((await play("strict", overlongEmbedding)).result.message).toContain("No recording");
  });

  test("check finds nothing wrong with what the server sent", async () => {
    const { stdout } = await respool(["check", "--json", "--dir", dir], { cwd: folder });
    expect(JSON.parse(stdout).problems).toEqual([]);
  });
});
