import { expect, test } from "vitest";
import { replayTool } from "../../../src/index.ts";
import { calls } from "../../support/replies.ts";
import { upstream } from "../../support/setting.ts";
import { chat, service } from "./support.ts";

test("an extracted conversation forks, and only the tools after the fork run", async () => {
  const live = await upstream(({ body, number }) =>
    body.messages.at(-1).role === "user" ? calls("weigh", { id: 7 }) : `Answer ${number}`,
  );
  const shop = await service(undefined, live);
  const talk = (weigh) => (started) => chat(started, ["One?", "Two?"], { weigh });
  await shop.serve(talk(() => ({ kg: 2 })));
  await shop.extract();

  let runs = 0;
  const app = talk(replayTool("weigh", () => ({ kg: 2 + ++runs })));
  const expected = { result: "Answer 6", problems: [] };
  expect(await shop.replay(app, { mode: "auto", upstream: live.url, liveFrom: 2 })).toMatchObject(expected);
  expect(await shop.replay(app, { session: "bug.fork-1" })).toMatchObject(expected);
  expect(runs).toBe(1);
});
