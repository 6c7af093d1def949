import { join } from "node:path";
import { expect, test } from "vitest";
import { respool, startNode } from "../support/cli.ts";
import { project, recordingsIn, upstream } from "../support/setting.ts";
import { typeErrorsIn } from "../support/typecheck.ts";

const app = `
import { replayTool } from "respool";
const roll = replayTool("roll", async () => { console.error("TOOL RAN"); return Math.random(); });
console.log(await roll(process.argv[2]).catch(() => "swallowed"));
`;

test("--tool-mode strict replays a tool beside a live model, and a swallowed miss fails the command", async () => {
  const cwd = project({ "app.js": app });
  const { url } = await upstream();
  const run = (toolMode, die) =>
    respool(
      ["run", "--upstream", url, "--mode", "off", "--tool-mode", toolMode, "--", "node", "app.js", die],
      { cwd },
    );
  const live = await run("auto", "d6");

  const [replay, miss] = await Promise.all([run("strict", "d6"), run("strict", "d20")]);

  expect(live.stderr).toContain("TOOL RAN");
  expect(replay).toMatchObject({ code: 0, stdout: live.stdout });
  expect(miss).toMatchObject({
    code: 1,
    stdout: "swallowed\n",
    stderr: expect.stringContaining("--tool-mode auto"),
  });
  expect(replay.stderr + miss.stderr).not.toContain("TOOL RAN");
});

test("with no proxy, a mode variable alone records and replays, and a swallowed miss sets the exit code", async () => {
  const cwd = project({ "app.js": app });
  const run = (env, die) => startNode(["app.js", die], { cwd, env }).done;
  const live = await run({ VITEST_EVALS_REPLAY_MODE: "auto", VITEST_EVALS_REPLAY_DIR: "tapes" }, "d6");

  const strict = { RESPOOL_TOOL_MODE: "strict", RESPOOL_DIR: "tapes" };
  const [replay, miss] = await Promise.all([run(strict, "d6"), run(strict, "d20")]);

  expect(recordingsIn(join(cwd, "tapes"))).toHaveLength(1);
  expect(replay).toMatchObject({ code: 0, stdout: live.stdout, stderr: "" });
  expect(miss).toMatchObject({
    code: 1,
    stdout: "swallowed\n",
    stderr: expect.stringContaining("No recording matches"),
  });
});

test("a wrapped function keeps its types, and its callbacks get them", async () => {
  const errors = await typeErrorsIn(`
    import { replayTool } from "respool";
    const find = replayTool("find", async (query: { id: string }, limit?: number) => ({ names: [query.id], limit }), {
      key: ({ id }, limit) => [id.toLowerCase(), limit?.toFixed()],
      version: ({ id }) => id,
      sanitize: (recording) => ({ ...recording, output: recording.output && { ...recording.output, names: [] } }),
    });
    const names: string[] = (await find({ id: "a" }, 2)).names;
    const first = replayTool("first", async <T,>(list: T[]) => list[0]);
    const one: number | undefined = await first([1]);
    // @ts-expect-error
    await find({ id: 1 });
    // @ts-expect-error
    (await find({ id: "a" })).missing;
    // @ts-expect-error
    replayTool("find", async (query: { id: string }) => query, { key: ({ name }) => name });
  `);
  expect(errors).toBe("");
});
