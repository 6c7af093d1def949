import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { WebSocket } from "ws";
import { API_KEY, proxy, recordingsIn } from "./setting.ts";

export const model = "gpt-5";

/** Runs `app` with an `openai` client through a proxy of its own, which it then closes. */
export async function pass(options, app) {
  const started = await proxy(options);
  const result = await app(started.openai, started);
  return { result, logs: started.logs, ...(await started.close()) };
}

export const readRecordings = (dir) =>
  recordingsIn(dir).map((file) => JSON.parse(readFileSync(join(dir, file), "utf8")));

/** An app that asks each question in turn, linked by `previous_response_id`, and returns the answers. */
export const chain =
  (questions, settings = {}) =>
  async (openai) => {
    const answers = [];
    for (const input of questions)
      answers.push(
        await openai.responses.create({
          model,
          input,
          previous_response_id: answers.at(-1)?.id,
          ...settings,
        }),
      );
    return answers;
  };

/** The same in a new conversation. */
export const converse = (questions) => async (openai) => {
  const { id } = await openai.conversations.create({});
  const answers = [];
  for (const input of questions)
    answers.push(await openai.responses.create({ model, input, conversation: id }));
  return Object.assign(answers, { conversation: id });
};

export const lastText = ({ result }) => result.at(-1).output_text;

const TERMINAL = /^(error|response\.(completed|failed|incomplete))$/;

/** A client's WebSocket. `next` gives the events up to a terminal one, or up to `{type: "closed"}`. */
export async function connect(url, path = "/responses", headers = {}) {
  const socket = new WebSocket(url + path, { headers: { authorization: `Bearer ${API_KEY}`, ...headers } });
  onTestFinished(() => socket.terminate());
  const events = [];
  let wake = () => {};
  const receive = (event) => {
    events.push(event);
    wake();
  };
  socket.on("message", (data) => receive(JSON.parse(data)));
  socket.on("close", (code) => receive({ type: "closed", code }));
  await once(socket, "open");
  async function next() {
    for (;;) {
      const end = events.findIndex(({ type }) => TERMINAL.test(type) || type === "closed");
      if (end !== -1) return events.splice(0, end + 1);
      await new Promise((resolve) => {
        wake = resolve;
      });
    }
  }
  const create = (body) => socket.send(JSON.stringify({ type: "response.create", model, ...body }));
  const turn = (body) => {
    create(body);
    return next();
  };
  return { socket, create, next, turn };
}

export const answerIn = (events) => events.at(-1).response.output.at(-1).content[0].text;
