import { rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { reasons } from "../../support/replies.ts";
import { proxy, recordingsIn, temporaryDir } from "../../support/setting.ts";
import { chain, converse, lastText, model, pass, readRecordings } from "../../support/state.ts";
import { statefulUpstream, textsOf } from "../../support/upstreams/stateful-upstream.ts";

async function setUp(app, script) {
  const openai = await statefulUpstream(script);
  const strict = { dir: temporaryDir(), session: "chat" };
  const live = { ...strict, upstream: openai.url };
  const first = await pass(live, app);
  openai.requests.length = 0;
  return { openai, live, strict, first };
}

const resentIn = ({ dir }) => readRecordings(dir).filter(({ resent }) => resent);
const statusesIn = ({ dir }) => new Set(readRecordings(dir).map(({ response }) => response.status));
const thinking = ({ context }) => [reasons("Hm"), textsOf(context).join()];
const ENCRYPTED = { include: ["reasoning.encrypted_content"] };

/** Sends turn 1's output back, as `echo` makes it. */
const echoing =
  (question, echo, settings = {}) =>
  async (openai) => {
    const first = await openai.responses.create({ model, input: "A", ...settings });
    const input = [...first.output.map(echo), { role: "user", content: question }];
    return [first, await openai.responses.create({ model, input, ...settings })];
  };
const byReference = ({ id }) => ({ type: "item_reference", id });
const asItCame = (item) => item;

describe("previous_response_id", () => {
  test("goes out as it is while the upstream has the history", async () => {
    const { openai, live } = await setUp(chain(["A", "B"]));

    expect(lastText(await pass(live, chain(["A", "C"])))).toBe("[A | [A] | C]");
    expect(openai.requests).toHaveLength(1);
    expect(resentIn(live)).toEqual([]);
  });

  test("after expiry is resent inlined, recorded under the app's request, and marked", async () => {
    const { openai, live, strict, first } = await setUp(chain(["A", "B", "old"]), ({ context }) =>
      textsOf(context).join(""),
    );
    openai.expire();

    const second = await pass(live, chain(["A", "B", "C", "D"]));

    expect(second.result[2].output_text).toBe("AABAABC");
    expect(resentIn(live).map(({ request }) => request.body)).toEqual([
      { model, input: "C", previous_response_id: first.result[1].id },
    ]);
    expect(second.logs.join()).toContain("was resent");
    expect(statusesIn(live)).toEqual(new Set([200]));
    expect((await pass(strict, chain(["A", "B", "C", "D"]))).result).toEqual(second.result);
  });

  test("is resent for a streamed call, and from another session's recordings", async () => {
    const { openai, live, first } = await setUp(chain(["A"]));
    openai.expire();
    const { openai: client } = await proxy({ ...live, session: "other" });

    const stream = client.responses.stream({ model, input: "B", previous_response_id: first.result[0].id });

    expect((await stream.finalResponse()).output[0].content[0].text).toBe("[A | [A] | B]");
  });

  test("is left alone with resend: false, and the upstream's error is not stored", async () => {
    const { openai, live } = await setUp(chain(["A"]));
    openai.expire();
    const { openai: client, logs } = await proxy({ ...live, resend: false });

    await expect(chain(["A", "B"])(client)).rejects.toMatchObject({ code: "previous_response_not_found" });
    expect(logs.join()).toContain('Re-record session "chat"');
    expect(recordingsIn(live.dir)).toHaveLength(1);
  });

  test("with a turn missing from the recordings names the session to re-record, and fails the run", async () => {
    const { openai, live, first } = await setUp(chain(["first", "second"]));
    openai.expire();
    rmSync(
      join(
        live.dir,
        recordingsIn(live.dir).find((file) => file.includes("first")),
      ),
    );

    const { result, problems } = await pass(live, (client) =>
      client.responses
        .create({ model, input: "C", previous_response_id: first.result[1].id })
        .catch((error) => error),
    );

    expect(result.message).toContain('Re-record session "chat"');
    expect(problems).toMatchObject([{ code: "history_lost" }]);
    expect(recordingsIn(live.dir)).toHaveLength(1);
  });

  test("is resent with today's values of variables, though the upstream has the old ones", async () => {
    const live = {
      dir: temporaryDir(),
      upstream: (await statefulUpstream()).url,
      variables: { order: /ord_\d+/ },
    };
    await pass(live, chain(["ord_1"]));

    expect(lastText(await pass(live, chain(["ord_2", "B"])))).toBe("[ord_2 | [ord_2] | B]");
  });
});

describe("reasoning", () => {
  test("of a replayed turn reaches the upstream with its id and blob, and store and include, untouched", async () => {
    const settings = { store: false, ...ENCRYPTED };
    const { openai, live, first } = await setUp(echoing("B", asItCame, settings), thinking);

    expect(lastText(await pass(live, echoing("C", asItCame, settings)))).toBe("reasoning,A,C");
    expect(openai.requests).toMatchObject([
      { body: { ...settings, input: [...first.result[0].output, {}] } },
    ]);
  });

  test("is inlined when it is encrypted", async () => {
    const { openai, live } = await setUp(chain(["A"], ENCRYPTED), thinking);
    openai.expire();

    expect(lastText(await pass(live, chain(["A", "B"], ENCRYPTED)))).toBe("A,reasoning,A,B");
  });

  test("is left out when it expired unencrypted", async () => {
    const { openai, live } = await setUp(chain(["A"]), thinking);
    openai.expire();

    expect(lastText(await pass(live, chain(["A", "B"])))).toBe("A,A,B");
    expect(lastText(await pass(live, echoing("C", asItCame)))).toBe("A,C");
  });

  test("is left out when it belongs to a colleague's account", async () => {
    const { live } = await setUp(chain(["A"], ENCRYPTED), thinking);
    const mine = { ...live, upstream: (await statefulUpstream(thinking)).url };

    expect(lastText(await pass(mine, chain(["A", "B"], ENCRYPTED)))).toBe("A,A,B");
    expect(lastText(await pass(mine, echoing("C", asItCame, ENCRYPTED)))).toBe("A,C");
  });
});

describe("item_reference", () => {
  test("to an expired item is resent with the item", async () => {
    const { openai, live } = await setUp(chain(["A"]));
    openai.expire();

    expect(lastText(await pass(live, echoing("B", byReference)))).toBe("[[A] | B]");
    expect(resentIn(live)[0].request.body.input[0].type).toBe("item_reference");
  });

  test("to something never captured names the session, and stores nothing", async () => {
    const { live } = await setUp(chain(["A"]));

    await expect(pass(live, chain([[byReference({ id: "msg_0" })]]))).rejects.toThrow(
      'Re-record session "chat"',
    );
    expect(statusesIn(live)).toEqual(new Set([200]));
  });
});

describe("a call that would fail without respool too is not rescued", () => {
  const altered = (item) => (item.encrypted_content ? { ...item, encrypted_content: "altered" } : item);
  const afterDeleting = async (openai) => {
    const [{ id }] = await chain(["A"])(openai);
    await openai.responses.delete(id);
    await openai.responses.create({ model, input: "B", previous_response_id: id });
  };

  test.for([
    ["a chain with store: false", chain(["A", "B"], { store: false }), "Previous response with id"],
    ["a reference with store: false", echoing("B", byReference, { store: false }), "Item with id"],
    ["bare reasoning with store: false", echoing("B", asItCame, { store: false }), "Item with id"],
    ["an altered blob", echoing("B", altered, ENCRYPTED), "could not be verified"],
    ["a deleted response", afterDeleting, "Previous response with id"],
  ])("%s", async ([, app, message]) => {
    const live = { dir: temporaryDir(), upstream: (await statefulUpstream(thinking)).url };

    await expect(pass(live, app)).rejects.toMatchObject({
      message: expect.stringContaining(message),
      code: expect.not.stringMatching(/^respool/),
    });
    expect(resentIn(live)).toEqual([]);
    expect(statusesIn(live)).toEqual(new Set([200]));
  });
});

describe("conversation", () => {
  test.for(["holds the old turn 2", "has expired"])(
    "whose copy %s is resent from the recordings",
    async (how) => {
      const { openai, live, strict } = await setUp(converse(["A", "old"]), ({ context }) =>
        textsOf(context).join(""),
      );
      if (how === "has expired") openai.expire();

      const second = await pass(live, converse(["A", "B", "C"]));

      expect(lastText(second)).toBe("AABAABC");
      expect(resentIn(live).map(({ request }) => request.body.conversation)).toEqual(
        Array(2).fill(second.result.conversation),
      );
      expect((await pass(strict, converse(["A", "B", "C"]))).result).toEqual(second.result);
    },
  );

  test("that another session made is resent without this session's old turn", async () => {
    const { live, first } = await setUp(converse(["A"]));
    const ask = (input) => chain([input], { conversation: first.result.conversation });
    await pass({ ...live, session: "later" }, ask("old"));
    expect(resentIn(live)).toEqual([]);

    expect(lastText(await pass({ ...live, session: "later" }, ask("B")))).toBe("[A | [A] | B]");
  });

  test("goes on in a later run of its own session", async () => {
    const { openai, live, first } = await setUp(converse(["A"]), ({ context }) => textsOf(context).join(""));
    openai.expire();

    const { result } = await pass(live, async (client) => {
      const ask = (input) =>
        client.responses.create({ model, input, conversation: first.result.conversation });
      return [await ask("B"), await ask("C")];
    });

    expect(result[1].output_text).toBe("AABAABC");
  });

  test("with resend: false records a turn on a faithful copy, and none on a copy with other turns", async () => {
    const { live } = await setUp(converse(["A"]));

    expect((await pass({ ...live, resend: false }, converse(["A", "B"]))).counts.recorded).toBe(1);
    const stale = await pass({ ...live, resend: false }, converse(["A", "C"]));

    expect(stale.counts).toMatchObject({ recorded: 0, passed: 1 });
    expect(stale.logs.join()).toContain('Re-record session "chat"');
  });

  test("that has expired takes edits and its deletion locally, and they replay", async () => {
    const { openai, live, strict } = await setUp(converse(["A"]));
    openai.expire();
    const app = async (client) => {
      const { conversation, 0: first } = await converse(["A"])(client);
      await client.conversations.items.create(conversation, { items: [{ role: "user", content: "note" }] });
      await client.conversations.items.delete(first.output[0].id, { conversation_id: conversation });
      const { output_text } = await client.responses.create({ model, input: "B", conversation });
      return [output_text, (await client.conversations.delete(conversation)).deleted];
    };

    expect((await pass(live, app)).result).toEqual(["[A | note | B]", true]);
    expect(resentIn(live)).toHaveLength(4);
    expect((await pass(strict, app)).result).toEqual(["[A | note | B]", true]);
  });

  test("loses an item by the id that a derived listing gave it", async () => {
    const app = async (client) => {
      const { conversation } = await converse(["A"])(client);
      const { data } = await client.conversations.items.list(conversation, { order: "asc" });
      await client.conversations.items.delete(data[0].id, { conversation_id: conversation });
      return [await client.responses.create({ model, input: "B", conversation })];
    };

    expect(lastText((await setUp(app)).first)).toBe("[[A] | B]");
  });

  test("that no recording created cannot be rebuilt", async () => {
    const { live } = await setUp(chain(["A"]));
    const { openai } = await proxy(live);
    const lost = { code: "respool_history_lost" };

    await expect(chain(["B"], { conversation: "conv_0" })(openai)).rejects.toMatchObject(lost);
    await expect(openai.conversations.items.create("conv_0", { items: [] })).rejects.toMatchObject(lost);
    expect(statusesIn(live)).toEqual(new Set([200]));
  });
});
