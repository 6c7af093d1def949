import { expect, test } from "vitest";
import { asking, callTool, MISS, record } from "../support/cycle.ts";
import { proxy } from "../support/setting.ts";

const masks = { wall: /(?<=Wall time: )[\d.]+/ };
const script = ({ body }) => `You said: ${body.input}`;

test("masked text does not count, and is never put back into a reply", async () => {
  const { replay, requests } = await record(asking("Wall time: 1.5, exit 0"), { script, masks });

  expect(requests[0].body.input).toBe("Wall time: 1.5, exit 0");
  expect(await replay(asking("Wall time: 20.25, exit 0"))).toBe("You said: Wall time: 1.5, exit 0");
  expect(await replay(asking("Wall time: 1.5, exit 1"))).toMatch(MISS);
  expect(await replay(asking("Wall time: 20.25, exit 0"), { masks: undefined })).toMatch(MISS);
});

test("two masked values that were equal by chance may differ on replay", async () => {
  const { replay } = await record(asking("Wall time: 1 Wall time: 1"), { masks });
  expect(await replay(asking("Wall time: 1 Wall time: 2"))).toBe("Answer 1");
});

test("a mask finds its text inside JSON, and in a tool's arguments", async () => {
  const input = (seconds) => ({ log: `ok\nWall time: ${seconds}` });
  const app = (seconds) => async (started) => [
    await asking(JSON.stringify(input(seconds)))(started),
    await callTool(started, "report", input(seconds), () => seconds),
  ];
  const { replay } = await record(app(1), { masks: { wall: /(?<=^Wall time: )\d+/m } });
  expect(await replay(app(2))).toEqual(["Answer 1", 1]);
});

test("a mask leaves a model's name alone", async () => {
  const { replay } = await record(asking("Hi", { model: "gpt-4" }), { masks: { digits: /\d/ } });
  expect(await replay(asking("Hi", { model: "gpt-5" }))).toMatch(MISS);
});

test("a mask that matches nothing changes no key", async () => {
  const { replay } = await record(asking("Hi {{a:1}}"));
  expect(await replay(undefined, { masks })).toBe("Answer 1");
});

test("a mask that is no pattern is refused", async () => {
  await expect(proxy({ masks: { wall: "Wall time" } })).rejects.toThrow("masks.wall: expected a pattern");
});
