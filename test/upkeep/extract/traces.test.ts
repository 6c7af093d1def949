import { expect, test } from "vitest";
import { extractSessions } from "../../../src/cli/extract.ts";
import { loadSession, replayTool } from "../../../src/index.ts";
import { behindProxy } from "../../client/support.ts";
import { imported } from "../import/support.ts";
import { called, chatSpan, returned, said, span } from "../import/traces/support.ts";
import { chat, mustNotRun, printedBy } from "./support.ts";

test("a traced conversation replays through accept, tools and all, and then in strict", async () => {
  const first = [said("user", "Go"), called("c1", "weigh", { id: 7 }), returned("c1", '{"kg": 2.0}')];
  const second = [...first, called("c2", "ship", {}), returned("c2", "TypeError: No van")];
  const model = { "gen_ai.request.model": "m" };
  const ship = {
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": "ship",
    "gen_ai.tool.call.id": "c2",
  };
  const spans = [
    chatSpan(first.slice(0, 1), first[1], model),
    chatSpan(first, second[3], model),
    span(ship, { status: { code: 2, message: "No van" } }),
    chatSpan(second, said("assistant", "Sorry"), model),
  ];
  const { dir } = await imported(JSON.stringify(spans));
  const { stdout } = await printedBy(() => extractSessions([], { dir, config: false, to: "bug" }));
  expect(stdout).toContain('mode: "accept"');
  expect(loadSession("bug", { dir }).conversations[0].turns[0].entry.recording.traced).toBeDefined();

  const failures = [];
  const tools = {
    weigh: replayTool("weigh", mustNotRun),
    ship: (args) =>
      replayTool("ship", mustNotRun)(args).catch((error) => failures.push(error) && { error: error.message }),
  };
  for (const mode of ["accept", "strict"]) {
    const replayed = await behindProxy({ dir, session: "bug", mode }, (started) =>
      chat(started, ["Go"], tools),
    );
    expect(replayed).toMatchObject({ result: "Sorry", problems: [] });
  }
  expect(failures.map(({ message }) => message)).toEqual(["No van", "No van"]);
});
