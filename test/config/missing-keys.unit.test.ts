import OpenAI from "openai";
import { expect, onTestFinished, test } from "vitest";
import { appEnvironment } from "../../src/config/app-environment.ts";
import { resolveSettings } from "../../src/config/settings.ts";
import { startServer } from "../../src/server/server.ts";
import { Upstreams } from "../../src/server/upstreams.ts";
import { API_KEY, proxy, recordingsIn, temporaryDir, upstream, writeFiles } from "../support/setting.ts";
import { sendError } from "../support/upstream.ts";

const needingKey = ({ headers, response }) =>
  headers.authorization === `Bearer ${API_KEY}` ? "Hello" : sendError(response, 401);

async function recorded(script) {
  const [dir, provider] = [temporaryDir(), await upstream(script)];
  const recorder = await proxy({ dir, upstream: provider.url });
  await recorder.openai.responses.create({ model: "m", input: "Hi" });
  await recorder.close();
  return { provider, options: { dir, upstream: provider.url } };
}

async function inAuto(options, { env = {}, root = temporaryDir() } = {}) {
  const settings = await resolveSettings({ config: false, mode: "auto", ...options }, { root, env });
  const server = await startServer(settings, { env });
  onTestFinished(() => server.close({}));
  const variables = appEnvironment(server.link, false, env);
  const ask = (input) =>
    new OpenAI({ baseURL: server.url, apiKey: variables.OPENAI_API_KEY }).responses.create({
      model: "m",
      input,
    });
  return { ...server, settings, variables, ask };
}

test("with no key, auto replays, and a miss says that recording needs a key or accept", async () => {
  const { provider, options } = await recorded(needingKey);
  const { ask, engine } = await inAuto(options);
  expect((await ask("Hi")).output_text).toBe("Hello");
  for (const input of ["Bye", "Bye again"])
    await expect(ask(input)).rejects.toThrow(/^400 No recording.*needs a key: set OPENAI_API_KEY.*accept/s);
  // The server is local, so it was asked once whether it needs a key.
  expect(provider.requests).toHaveLength(2);
  expect(engine.journal.counts).toMatchObject({ replayed: 1, missed: 2 });
  expect(recordingsIn(options.dir)).toHaveLength(1);
});

test("a call with a placeholder gets no address at a provider, and one with a real key does", async () => {
  const { settings, variables } = await inAuto((await recorded()).options);
  const upstreams = new Upstreams({ ...settings, upstream: "https://provider.invalid/v1" });
  const urlWith = (key) => upstreams.urlOf({ target: "/v1/responses" }, { authorization: `Bearer ${key}` });
  expect(() => urlWith(variables.OPENAI_API_KEY)).toThrow("needs a key");
  expect(urlWith(API_KEY).host).toBe("provider.invalid");
});

test("a local upstream that needs no key still records", async () => {
  const { options } = await recorded();
  expect((await (await inAuto(options)).ask("Bye")).output_text).toBe("Answer 2");
  expect(recordingsIn(options.dir)).toHaveLength(2);
});

test("no placeholder shadows a key that the app may load itself", async () => {
  const { options } = await recorded();
  const root = temporaryDir();
  writeFiles(root, { "package.json": "{}", ".env": `OPENAI_API_KEY=${API_KEY}` });
  for (const { variables } of [
    await inAuto(options, { root }),
    await inAuto(options, { env: { OPENAI_API_KEY: API_KEY } }),
    await inAuto({ ...options, placeholderKeys: false }),
    await inAuto({ ...options, dir: temporaryDir() }),
  ])
    expect(Object.keys(variables).filter((name) => name.endsWith("_KEY"))).toEqual([]);
});

test("an app that fetches its key when it finds none goes on recording once there is something to replay", async () => {
  const options = { dir: temporaryDir(), upstream: (await upstream(needingKey)).url };
  for (const input of ["Hi", "Bye"]) {
    const { url, variables, close } = await inAuto(options);
    const openai = new OpenAI({ baseURL: url, apiKey: variables.OPENAI_API_KEY ?? API_KEY });
    await openai.responses.create({ model: "m", input });
    await close({});
  }
  expect(recordingsIn(options.dir)).toHaveLength(2);
});

test("another provider's key does not keep the recorded one from replaying", async () => {
  const { variables } = await inAuto((await recorded()).options, {
    env: { ANTHROPIC_API_KEY: "sk-ant-own" },
  });
  expect(Object.keys(variables).filter((name) => name.endsWith("_KEY"))).toEqual(["OPENAI_API_KEY"]);
});
