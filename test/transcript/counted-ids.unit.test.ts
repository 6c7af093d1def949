import { expect, test } from "vitest";
import { conversationsOf, resultOf, turn, user } from "../support/entries.ts";
import { calls, says } from "../support/replies.ts";

const callWith = (call_id, args) => ({ ...calls("weather", args), id: undefined, call_id });

test.each(["call_0", "0", "functions.weather:0", "weather_1", "call_00000001"])(
  "unrelated histories that all use the id %s stay separate conversations",
  (id) => {
    const call = callWith(id, {});
    const whole = [
      turn({ input: [user("Oslo?")] }, [call]),
      turn({ input: [user("Oslo?"), call, resultOf(call, "cold")] }, [says("Cold.")]),
    ];
    const others = [callWith(id, {}), callWith(id, { city: "Lima" })].map((own, index) =>
      turn({ input: [user(`City ${index}?`), own, resultOf(own, "warm")] }, [says(`Warm ${index}.`)]),
    );
    const conversations = conversationsOf(...others, ...whole);
    expect(conversations.map(({ turns, items, branch }) => [turns.length, items.length, branch])).toEqual([
      [1, 4, undefined],
      [1, 4, undefined],
      [2, 4, undefined],
    ]);
  },
);

test("a counted id does not part a conversation whose history was trimmed", () => {
  const call = callWith("call_0", {});
  const entries = [
    turn({ input: [user("Hi"), user("Oslo?")] }, [call]),
    turn({ input: [user("Oslo?"), call, resultOf(call, "cold")] }, [says("Cold.")]),
  ];
  expect(conversationsOf(...entries)).toHaveLength(1);
});
