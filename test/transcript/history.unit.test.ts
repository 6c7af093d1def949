import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { sessionOf, totalUsage } from "../../src/transcript/session.ts";
import {
  assistant,
  chatTurn,
  conversationsOf,
  exchange,
  outline,
  outlinesOf,
  resultOf,
  turn,
  user,
} from "../support/entries.ts";
import { calls, reasons, says } from "../support/replies.ts";

const DIALOGUE = [
  "user: Weather?",
  "call: weather",
  "result: 21",
  "assistant: Warm.",
  "user: Sure?",
  "assistant: Yes.",
];

/** The dialogue above. `next` makes each request from the new items, the turns so far and the whole history. */
function dialogue(next) {
  const call = calls("weather", { city: "Oslo", unit: "C" });
  const turns = [];
  const history = [];
  for (const [item, answer] of [
    [user("Weather?"), call],
    [resultOf(call, "21"), "Warm."],
    [user("Sure?"), "Yes."],
  ]) {
    turns.push(turn(next(item, turns, history), answer));
    history.push(item, ...turns.at(-1).output);
  }
  return turns;
}

function reworded(item) {
  if (item.type === "message") return assistant(` ${item.content[0].text}\n`);
  if (item.type === "function_call")
    return {
      type: item.type,
      name: item.name,
      call_id: "mine",
      arguments: '{ "unit": "C", "city": "Oslo" }',
    };
  return item.type === "function_call_output" ? { ...item, call_id: "mine" } : item;
}

const STYLES = {
  "full history": (item, _, history) => ({ input: [...history, item] }),
  "a history without ids, reformatted": (item, _, history) => ({ input: [...history, item].map(reworded) }),
  previous_response_id: (item, turns) => ({ input: [item], previous_response_id: turns.at(-1)?.id }),
  conversation: (item) => ({ input: [item], conversation: { id: "conv_1" } }),
  item_reference: (item, _, history) => ({
    input: [...history.map((old) => (old.id ? { type: "item_reference", id: old.id } : old)), item],
  }),
  "a chain that then turns to full history": (item, turns, history) =>
    turns.length === 1
      ? { input: [item], previous_response_id: turns[0].id }
      : { input: [...history, item].map((old) => (old.type === "message" ? reworded(old) : old)) },
  "a sliding window": (item, _, history) => ({ input: [...history.slice(-1), item] }),
};

describe("one dialogue gives the same transcript, each item once", () => {
  test.each(Object.keys(STYLES))("sent as %s", (style) => {
    const opened = exchange("POST", "/conversations", {}, { id: "conv_1" });
    const [conversation, ...others] = conversationsOf(opened, ...dialogue(STYLES[style]));
    expect(others).toEqual([]);
    expect(outline(conversation)).toEqual(DIALOGUE);
    expect(conversation.items.map((item) => item.turn)).toEqual([0, 0, 1, 1, 2, 2]);
    expect(conversation.toolCalls).toMatchObject([{ status: "ok", input: { city: "Oslo" }, output: "21" }]);
    expect(conversation.unresolved).toEqual([]);
  });

  test.each([false, true])("sent as chat completions (stream: %s)", (stream) => {
    const call = calls("weather");
    const messages = [{ role: "system", content: "Be brief." }];
    const tools = [{ type: "function", function: { name: "weather", parameters: {} } }];
    const result = { role: "tool", tool_call_id: call.call_id, content: "21" };
    const turns = [
      [user("Weather?"), call],
      [result, "Warm."],
      [user("Sure?"), "Yes."],
    ].map(([sent, answer]) => {
      const entry = chatTurn({ messages: [...messages, sent], stream, tools }, answer);
      messages.push(sent, entry.message);
      return entry;
    });
    expect(outlinesOf(...turns)).toEqual([DIALOGUE]);
    expect(conversationsOf(...turns)[0].turns[0]).toMatchObject({
      api: "chat",
      instructions: "Be brief.",
      tools: [{ type: "function", name: "weather" }],
      finishReason: "tool_calls",
    });
  });

  test.each(["full history", "previous_response_id", "item_reference"])(
    "as %s, with files out of order",
    (style) => {
      const turns = dialogue(STYLES[style]);
      const session = sessionOf("test", turns.toReversed());
      expect(session.conversations.map(outline)).toEqual([DIALOGUE]);
      expect(session.entries).toEqual(turns);
    },
  );
});

test("a question that is really asked twice appears twice", () => {
  const history = [user("Go on"), assistant("OK"), user("Go on"), assistant("OK"), user("Go on")];
  const turns = [1, 3, 5].map((length) => turn({ input: history.slice(0, length) }, "OK"));
  expect(outlinesOf(...turns)).toEqual([Array(3).fill(["user: Go on", "assistant: OK"]).flat()]);
});

test("context that was added to a question, and dropped from the history, does not split the conversation", () => {
  const first = turn({ input: "Context: A. Who?" }, "Ann.");
  const second = turn({ input: [user("Who?"), assistant("Ann."), user("Context: B. Where?")] }, "Oslo.");
  const third = turn(
    { input: [user("Who?"), assistant("Ann."), user("Where?"), assistant("Oslo."), user("Bye")] },
    "Bye.",
  );
  expect(conversationsOf(first, second, third).map(({ items }) => items.length)).toEqual([6]);
});

test("a reply sent back in pieces, or as one, is not doubled", () => {
  const parts = { ...says(""), content: [...says("One.").content, ...says("Two.").content] };
  const split = [
    turn({ input: "Hi" }, parts),
    turn({ input: [user("Hi"), assistant("One."), assistant("Two."), user("More")] }, "No."),
  ];
  const joined = [
    turn({ input: "Hi" }, ["One.", "Two."]),
    turn({ input: [user("Hi"), assistant("One.\nTwo."), user("More")] }, "No."),
  ];
  expect(outlinesOf(...split)).toEqual([["user: Hi", "assistant: One.Two.", "user: More", "assistant: No."]]);
  expect(outlinesOf(...joined)).toEqual([
    ["user: Hi", "assistant: One.", "assistant: Two.", "user: More", "assistant: No."],
  ]);
});

test("an empty answer continues its conversation, and an empty message that no model gave is left out", () => {
  const call = calls("look");
  const history = [user("Hi"), assistant(""), call, resultOf(call, "seen")];
  const turns = [
    turn({ input: "Hi" }, call),
    turn({ input: history }, ""),
    turn({ input: [...history, assistant(""), user("Well?")] }, "A cat."),
  ];
  expect(outlinesOf(...turns)).toEqual([
    ["user: Hi", "call: look", "result: seen", "assistant: ", "user: Well?", "assistant: A cat."],
  ]);
});

test("store: false with encrypted reasoning gives a whole transcript", () => {
  const [thought, call] = [reasons("Look it up."), calls("weather")];
  const echoed = { type: "reasoning", summary: [], encrypted_content: "as the done event had it" };
  const [conversation, ...others] = conversationsOf(
    turn({ input: "Weather?", store: false }, [thought, call]),
    turn(
      { input: [user("Weather?"), echoed, { ...call, id: undefined }, resultOf(call, "21")], store: false },
      "Warm.",
    ),
  );
  expect(others).toEqual([]);
  expect(outline(conversation)).toEqual(["user: Weather?", "reasoning", ...DIALOGUE.slice(1, 4)]);
  expect(conversation.items[1]).toMatchObject({ text: "Look it up.", encrypted: true, raw: thought });
});

test("a compaction stands in the conversation, and what it repeats is not doubled", () => {
  const first = turn({ input: "Hi" }, "Hello.");
  const output = [
    { ...user([{ type: "input_text", text: "Hi" }]), type: "message", id: "msg_c" },
    { type: "compaction", id: "cmp_1", encrypted_content: "blob" },
  ];
  const compact = exchange(
    "POST",
    "/responses/compact",
    { input: [user("Hi"), ...first.output] },
    { id: "resp_c", output },
  );
  const after = turn(
    { input: [output[0], { type: "compaction", encrypted_content: "blob" }, user("More")] },
    "No.",
  );
  expect(outlinesOf(first, compact, after)).toEqual([
    ["user: Hi", "assistant: Hello.", "compaction", "user: More", "assistant: No."],
  ]);
});

describe("a handoff is one conversation", () => {
  const transfer = calls("transfer_to_billing");
  test.each([
    ["with its history", [user("Refund"), transfer, resultOf(transfer, "{}")], 4],
    ["with the calls filtered out", [user("Refund")], 3],
  ])("%s", (_, input, length) => {
    const found = conversationsOf(
      turn({ instructions: "Triage.", input: "Refund" }, transfer),
      turn({ instructions: "Billing.", tools: [{ type: "function", name: "refund" }], input }, "Done."),
    );
    expect(found).toMatchObject([
      { turns: [{ instructions: "Triage." }, { instructions: "Billing.", tools: [{ name: "refund" }] }] },
    ]);
    expect(found[0].items).toHaveLength(length);
  });
});

describe("conversations stay apart", () => {
  test("branches are each whole, and their shared turn counts once", () => {
    const root = turn({ input: "Hi" }, "Hello.");
    const [a, b] = ["A", "B"].map((text) => turn({ input: text, previous_response_id: root.id }, `${text}!`));
    const found = conversationsOf(root, a, b);
    expect(found.map(outline)).toEqual(
      ["A", "B"].map((text) => ["user: Hi", "assistant: Hello.", `user: ${text}`, `assistant: ${text}!`]),
    );
    expect(found[1]).toMatchObject({ id: b.id, branch: { from: a.id, turns: 1, items: 2 } });
    expect(totalUsage(found.flatMap(({ turns }) => turns)).totalTokens).toBe(
      [root, a, b].reduce((sum, { reply }) => sum + reply.usage.total_tokens, 0),
    );
  });

  test("a hand-written example that quotes another conversation's answer does not join it", () => {
    const example = turn({ input: [user("Other"), assistant("OK"), user("Next")] }, "Fine");
    expect(conversationsOf(turn({ input: "Hi" }, "OK"), example)).toHaveLength(2);
  });

  test("each choice of a chat request is a branch", () => {
    const choices = ["A", "B"].map((content, index) => ({ index, message: assistant(content) }));
    const reply = { id: "chatcmpl-1", choices, usage: { prompt_tokens: 1, completion_tokens: 2 } };
    const found = conversationsOf(
      exchange("POST", "/chat/completions", { messages: [user("Hi")], n: 2 }, reply),
    );
    expect(found.map(outline)).toEqual([
      ["user: Hi", "assistant: A"],
      ["user: Hi", "assistant: B"],
    ]);
    expect(new Set(found.map(({ id }) => id)).size).toBe(2);
    expect(totalUsage(found.flatMap(({ turns }) => turns)).totalTokens).toBe(3);
  });

  test("however they interleave, even with like answers and an upstream that repeats its ids", () => {
    const script = fc.record({
      style: fc.constantFrom("full", "bare", "chained"),
      answers: fc.array(fc.constantFrom("OK", "No", "call", "two calls"), { minLength: 1, maxLength: 5 }),
    });
    const bare = (item) =>
      item.type === "message" ? assistant(item.content[0].text) : { ...item, id: undefined };
    const property = fc.property(
      fc.array(script, { minLength: 1, maxLength: 4 }),
      fc.boolean(),
      fc.infiniteStream(fc.nat()),
      (scripts, fixedIds, picks) => {
        const lines = scripts.map(({ style, answers }, line) => {
          const [turns, history] = [[], []];
          let fresh = [user(`Topic ${line}`)];
          for (const answer of answers) {
            const made = { call: [calls("f")], "two calls": [calls("f"), calls("f")] }[answer] ?? [
              says(answer),
            ];
            const output = fixedIds
              ? made.map((item, at) => ({ ...item, id: `id_${at}`, call_id: item.call_id && `call_${at}` }))
              : made;
            history.push(...fresh);
            const request =
              style === "chained"
                ? { input: fresh, previous_response_id: turns.at(-1)?.id }
                : { input: style === "bare" ? history.map(bare) : [...history] };
            turns.push(turn(request, output));
            history.push(...output);
            fresh = output[0].call_id ? output.map((call) => resultOf(call, "done")) : [user("Go on")];
          }
          return { turns, expected: outlinesOf(turn({ input: history }, []))[0] };
        });
        const entries = [];
        for (let left = lines; left.length; left = lines.filter(({ turns }) => turns.length))
          entries.push(left[picks.next().value % left.length].turns.shift());
        expect(outlinesOf(...entries).sort()).toEqual(lines.map(({ expected }) => expected).sort());
      },
    );
    fc.assert(property, { seed: 3, numRuns: 120 });
  });
});

test("what was never captured is shown as unresolved", () => {
  const input = [{ type: "item_reference", id: "msg_gone" }, resultOf({ call_id: "call_gone" }, "21")];
  const [chained, held] = conversationsOf(
    turn({ input, previous_response_id: "resp_gone" }, "Hm."),
    turn({ input: "Hi", conversation: "conv_gone" }, "Hm."),
  );
  expect(outline(chained)).toEqual(["item_reference", "result: 21", "assistant: Hm."]);
  expect(chained.unresolved).toEqual([
    { kind: "response", id: "resp_gone", turn: 0 },
    { kind: "item", id: "msg_gone", turn: 0 },
    { kind: "call", id: "call_gone", turn: 0 },
  ]);
  expect(held.unresolved).toEqual([{ kind: "conversation", id: "conv_gone", turn: 0 }]);
});

test("responses that name each other as previous do not hang", () => {
  const circle = [
    ["a", "b"],
    ["b", "a"],
  ].map(([id, previous]) => turn({ input: id, previous_response_id: previous }, id, { id }));
  expect(conversationsOf(...circle).map(({ turns }) => turns.length)).toEqual([2]);
});

test("items stored in a conversation take their place, and a copy kept there is no second conversation", () => {
  const store = (id, items) => exchange("POST", `/conversations/${id}/items`, { items }, { data: [] });
  const open = (id, items) => exchange("POST", "/conversations", { items }, { id });
  const [held] = conversationsOf(
    open("conv_1", [user("A")]),
    turn({ conversation: "conv_1", input: "B" }, "C"),
    store("conv_1", [user("D")]),
  );
  expect(held.items.map(({ text, turn }) => [text, turn])).toEqual([
    ["A", 0],
    ["B", 0],
    ["C", 0],
    ["D", undefined],
  ]);
  expect(
    outlinesOf(
      open("conv_2"),
      turn({ input: "Hi" }, "Hello."),
      store("conv_2", [user("Hi"), says("Hello.")]),
    ),
  ).toEqual([["user: Hi", "assistant: Hello."]]);
});

test("a 300-turn agent that resends everything is read in work proportional to its bytes", () => {
  const readsPerItemSent = (length) => {
    let [reads, sent] = [0, 0];
    const counted = (item) => new Proxy(item, { get: (target, key) => ++reads && target[key] });
    const history = [counted(user("Go"))];
    const turns = Array.from({ length }, () => {
      const call = calls("step");
      const entry = turn({ input: [] }, call);
      entry.recording.request.body.input = [...history];
      sent += history.length;
      history.push(counted(call), counted(resultOf(call, "done")));
      return entry;
    });
    expect(conversationsOf(...turns).map(({ items }) => items.length)).toEqual([2 * length]);
    return reads / sent;
  };
  expect(readsPerItemSent(300)).toBeLessThan(readsPerItemSent(30) * 1.2);
});

test("a chain of 10,000 turns, newest first, does not overflow the stack", () => {
  const turns = Array.from({ length: 10_000 }, (_, at) =>
    exchange(
      "POST",
      "/responses",
      { input: "Go", previous_response_id: at ? `r${at - 1}` : null },
      { id: `r${at}` },
    ),
  );
  expect(sessionOf("test", turns.reverse()).conversations.map(({ id }) => id)).toEqual(["r9999"]);
});
