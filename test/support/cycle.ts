// Records an app against the scripted upstream, then replays it from a strict proxy.
import { proxy, temporaryDir, upstream } from "./setting.ts";

/** `replay(app, rules)` starts a new strict proxy on the same folder. */
export async function record(app, { script, ...rules } = {}) {
  const dir = temporaryDir();
  const openai = await upstream(script);
  const pass = async (run, options) => {
    const started = await proxy({ dir, ...options });
    const result = await run(started);
    return { result, ...(await started.close()), logs: started.logs };
  };
  const { result, ...rest } = await pass(app, { upstream: openai.url, ...rules });
  const replay = async (run = app, changed = {}) => (await pass(run, { ...rules, ...changed })).result;
  return { dir, live: result, ...rest, requests: openai.requests, replay };
}

/** An app that asks one question and gives the answer, or the error's message. */
export const asking =
  (input, more = {}) =>
  ({ openai }) =>
    openai.responses.create({ model: "gpt-5", input, ...more }).then(
      (response) => response.output_text,
      (error) => error.message,
    );

export const MISS = /No recording matches/;

/** Runs a tool through the proxy's routes, as `replayTool` does from any process. */
export async function callTool({ url }, name, input, run) {
  const post = async (route, body) => {
    const reply = await fetch(url.replace(/\/v1$/, `/_respool/tools/${route}`), {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(body),
    });
    const answer = await reply.json();
    if (!reply.ok) throw new Error(answer.error.message);
    return answer;
  };
  const decision = await post("begin", { name, input });
  if (decision.action === "replay") return decision.output;
  const output = await run(input);
  await post("end", { ticket: decision.ticket, output });
  return output;
}

/** A tool loop over full history. It gives the final text and the tools' results. */
export const agent =
  (question, tools, { print = JSON.stringify, stream = false } = {}) =>
  async (started) => {
    const input = [{ role: "user", content: question }];
    const results = [];
    for (;;) {
      const body = { model: "gpt-5", input };
      const { responses } = started.openai;
      const { output } = await (stream ? responses.stream(body).finalResponse() : responses.create(body));
      input.push(...output.map(({ parsed_arguments: _parsed, ...item }) => item));
      const calls = output.filter(({ type }) => type === "function_call");
      if (calls.length === 0) return { text: output.at(-1).content[0].text, results };
      for (const { name, call_id, arguments: args } of calls) {
        results.push(await callTool(started, name, JSON.parse(args), tools[name]));
        input.push({ type: "function_call_output", call_id, output: print(results.at(-1)) });
      }
    }
  };

/** A script that gives these answers in turn. A function gets the request. */
export const inTurn =
  (...answers) =>
  (call) => {
    const answer = answers[call.number - 1];
    return typeof answer === "function" ? answer(call) : answer;
  };
