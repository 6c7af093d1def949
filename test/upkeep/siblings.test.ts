import { rmSync } from "node:fs";
import { join } from "node:path";
import OpenAI from "openai";
import { expect, test } from "vitest";
import { resolveSettings } from "../../src/config/settings.ts";
import { startServer } from "../../src/server/server.ts";
import { DIALECTS, exchange } from "../support/cassettes.ts";
import { respool } from "../support/cli.ts";
import { asking, record } from "../support/cycle.ts";
import { connect, overStdio, stdioProject } from "../support/mcp/mcp.ts";
import { project, recordingsIn, temporaryDir, upstream } from "../support/setting.ts";
import { imported } from "./import/support.ts";

const through =
  (provider, input) =>
  ({ openai }) =>
    asking(input)({ openai: openai.withOptions({ defaultHeaders: { "x-provider": provider } }) });

test("recordings that differ only in evidence pass check, and are found after a rekey and without each other", async () => {
  const { dir, live, replay } = await record(through("a", "Order 1"));
  const { url } = await upstream(({ body, headers }) => `${headers["x-provider"]} ${body.input}`);
  await replay(through("b", "Order 1"), { upstream: url });
  await replay(through("c", "Order 2"), { upstream: url });
  const cwd = project({ "respool.config.mjs": "export default { masks: { order: /(?<=Order )\\d/ } };" });
  const rules = { masks: { order: /(?<=Order )\d/ } };

  expect(await respool(["rekey", "--dir", dir], { cwd })).toMatchObject({ code: 0 });
  expect(await replay(through("a", "Order 3"), rules)).toBe(live);
  rmSync(
    join(
      dir,
      recordingsIn(dir).find((file) => /\.[\da-f]{20}\.json$/.test(file)),
    ),
  );
  expect(await respool(["check", "--dir", dir], { cwd })).toMatchObject({ code: 0 });
  expect(await replay(through("b", "Order 3"), rules)).toBe("b Order 1");
  expect(await replay(through("c", "Order 3"), rules)).toBe("c Order 2");
});

test("import leaves recordings that differ in evidence as they are, and a second import adds nothing", async () => {
  const { dir, live, replay } = await record(through("a", "Hello"));
  await replay(through("b", "Hello"), { upstream: (await upstream(() => "From b")).url });
  const cassette = DIALECTS.vcrpy([exchange("Hello", "From a cassette")]);
  expect(await imported(cassette, { dir })).toMatchObject({ imported: 1 });
  expect(await imported(cassette, { dir })).toMatchObject({ imported: 0, unchanged: 1 });
  expect(recordingsIn(dir)).toHaveLength(3);
  expect([await replay(through("a", "Hello")), await replay(through("b", "Hello"))]).toEqual([
    live,
    "From b",
  ]);
});

test("a pruned recording with an evidence tag comes back from the trash, for its own evidence only", async () => {
  const dir = temporaryDir();
  const api = await upstream(({ headers }) => `From ${headers["x-provider"]}`);
  const pass = async (provider) => {
    const settings = await resolveSettings({
      config: false,
      mode: "auto",
      dir,
      session: "s",
      upstream: api.url,
    });
    const started = await startServer(settings);
    const answer = await through(
      provider,
      "Hello",
    )({ openai: new OpenAI({ baseURL: started.url, apiKey: "k" }) });
    await started.close({ passed: true, prune: true });
    return answer;
  };
  for (const provider of ["a", "b", "c", "b", "a", "c"]) {
    expect(await pass(provider)).toBe(`From ${provider}`);
    expect(recordingsIn(dir)).toHaveLength(1);
  }
  expect(api.requests).toHaveLength(3);
});

test("a named MCP server that is given another argument misses", async () => {
  const { cwd } = stdioProject();
  const roll = async (mode, args) => {
    const client = await connect(overStdio(cwd, { flags: ["--mode", mode, "--name", "db"], args }));
    return client.call("roll").finally(() => client.close());
  };
  const live = await roll("auto", ["--db=staging", "/tmp/one"]);
  await expect(roll("strict", ["--db=demo", "/tmp/one"])).rejects.toThrow(
    "Argument 2 of the server's command",
  );
  expect(await roll("strict", ["--db=staging", "/tmp/two"])).toBe(live);
});

test("an MCP server that is given another database misses, and one that lacks the variable replays", async () => {
  const { cwd } = stdioProject();
  const roll = async (mode, env) => {
    const client = await connect(overStdio(cwd, { flags: ["--mode", mode], env }));
    return client.call("roll").finally(() => client.close());
  };
  const live = await roll("auto", { DB_NAME: "staging" });
  await expect(roll("strict", { DB_NAME: "demo" })).rejects.toThrow("DB_NAME has another value");
  expect(await roll("strict", { HOME: "/elsewhere" })).toBe(live);
});
