// A server may repeat, in any text, a password that it was given. The servers and the model are scripted.
import { expect, test } from "vitest";
import {
  connect,
  httpServer,
  overHttp,
  overStdio,
  rootOf,
  stdioProject,
  textOf,
} from "../../support/mcp/mcp.ts";
import { everythingIn, proxy, temporaryDir, upstream } from "../../support/setting.ts";

const basic = (pair) => `Basic ${Buffer.from(pair).toString("base64")}`;

/** Asks the server who is calling, and hands its answer to a model. */
async function tellModel(started, transport) {
  const client = await connect(transport);
  const input = textOf(await client.callTool({ name: "whoami", arguments: {} }));
  const { output_text } = await started.openai.responses.create({ model: "gpt-4.1", input });
  await client.close();
  await started.close();
  return { input, answer: output_text };
}

test("plain words from a server's environment and arguments reach no file, and others replay", async () => {
  const [dir, provider, { cwd }] = [temporaryDir(), await upstream(), stdioProject()];
  async function talk(mode, token, password) {
    const started = await proxy({ dir, mode, upstream: provider.url });
    const env = { WEATHER_TOKEN: token, RESPOOL_URL: rootOf(started) };
    return tellModel(started, overStdio(cwd, { env, args: ["here", "--password", password] }));
  }
  const recorded = await talk("auto", "sunshine", "dragon");
  expect(recorded.input).toBe("You are sunshine --password dragon");
  expect(everythingIn(dir)).not.toMatch(/sunshine|dragon/);
  expect((await talk("strict", "moonlight", "wizard")).answer).toBe(recorded.answer);
});

test.for([
  ["auto", { authorization: "Bearer dragon", "x-api-key": "sunshine" }],
  ["capture", { authorization: "Bearer hunter2", "x-api-key": "dragon" }],
  ["auto", { authorization: basic("ann:dragon"), "x-api-key": "sunshine" }],
])("in %s, short credentials from a client's headers reach no file", async ([mode, headers]) => {
  const [dir, provider] = [temporaryDir(), await upstream()];
  const server = await httpServer({ place: "the dragon" });
  const started = await proxy({ dir, mode, upstream: provider.url, mcp: { weather: server.url } });
  const client = await connect(overHttp(started, "weather", headers));
  await client.callTool({ name: "get-weather", arguments: { city: "Oslo" } });
  expect((await tellModel(started, overHttp(started, "weather", headers))).input).toContain(
    headers["x-api-key"],
  );
  expect(everythingIn(dir)).toContain("Sunny in Oslo");
  expect(everythingIn(dir)).not.toMatch(/sunshine|dragon|hunter2/);
  expect(everythingIn(dir)).not.toContain(headers.authorization);
});

test.for(["test", "secret", "postgres"])("the stand-in %s stays in a server's answers", async (word) => {
  const [dir, provider, server] = [temporaryDir(), await upstream(), await httpServer()];
  const started = await proxy({ dir, mode: "auto", upstream: provider.url, mcp: { weather: server.url } });
  await tellModel(started, overHttp(started, "weather", { authorization: `Bearer ${word}` }));
  expect(everythingIn(dir)).toContain(`You are Bearer ${word}`);
});
