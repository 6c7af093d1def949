import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { respool } from "../support/cli.ts";
import { asking, record } from "../support/cycle.ts";
import { connect, overStdio, stdioProject } from "../support/mcp.ts";
import { project, recordingsIn, upstream } from "../support/setting.ts";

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
