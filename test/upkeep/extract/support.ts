import { vi } from "vitest";
import { extractSessions } from "../../../src/cli/extract.ts";
import { behindProxy } from "../../client/support.ts";
import { proxy, temporaryDir, upstream } from "../../support/setting.ts";

/** Gives what a command printed. */
export async function printedBy(command) {
  const spies = [process.stdout, process.stderr].map((stream) =>
    vi.spyOn(stream, "write").mockReturnValue(true),
  );
  try {
    await command();
    const [stdout, stderr] = spies.map(({ mock }) => mock.calls.map(([text]) => text).join(""));
    return { stdout, stderr };
  } finally {
    for (const spy of spies) spy.mockRestore();
  }
}

/** A service whose model calls go through the proxy into the session `live`, and whose tools do not. */
export async function service(script, api = undefined) {
  const dir = temporaryDir();
  const { url } = api ?? (await upstream(script));
  const upstreams = { anthropic: url.replace(/\/v1$/, ""), gemini: url.replace(/\/v1$/, "") };
  return {
    dir,
    async serve(app, options) {
      const started = await proxy({
        dir,
        upstream: url,
        upstreams,
        session: "live",
        mode: "capture",
        ...options,
      });
      const result = await app(started);
      await started.close();
      return result;
    },
    extract: (flags, names = []) =>
      printedBy(() => extractSessions(names, { dir, config: false, to: "bug", ...flags })),
    replay: (app, options) => behindProxy({ dir, session: "bug", mode: "strict", ...options }, app),
  };
}

export const mustNotRun = () => {
  throw new Error("The real tool ran.");
};

/** A tool loop over chat completions, which holds one conversation and gives its last answer. */
export async function chat({ openai }, messages, tools = {}, { print = JSON.stringify, parameters } = {}) {
  const offered = Object.keys(tools).map((name) => ({ type: "function", function: { name, parameters } }));
  const history = [];
  for (const content of messages) {
    history.push({ role: "user", content });
    do {
      const { choices } = await openai.chat.completions.create({
        model: "m",
        messages: history,
        tools: offered,
      });
      history.push(choices[0].message);
      for (const { id, function: call } of choices[0].message.tool_calls ?? []) {
        const result = await tools[call.name](JSON.parse(call.arguments));
        history.push({ role: "tool", tool_call_id: id, content: print(result) });
      }
    } while (history.at(-1).role === "tool");
  }
  return history.at(-1).content;
}
