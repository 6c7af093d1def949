import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { calls, reasons } from "../../support/replies.ts";
import { proxy, recordingsIn, temporaryDir } from "../../support/setting.ts";
import { chain, converse, model, pass } from "../../support/state.ts";
import { statefulUpstream, textsOf } from "../../support/upstreams/stateful-upstream.ts";

async function recorded(app, script, options = {}) {
  const dir = temporaryDir();
  const openai = await statefulUpstream(script);
  const { result } = await pass({ dir, upstream: openai.url, ...options }, app);
  return { dir, openai, result };
}

const outcomeOf = async (url, path) => {
  const reply = await fetch(url + path);
  await reply.text();
  return `${reply.status} ${reply.headers.get("x-respool")}`;
};
const streamed = (openai) => openai.responses.stream({ model, input: "Tell me a story" }).finalResponse();

describe("a response", () => {
  test("is retrieved byte for byte from another session, and nothing is written", async () => {
    const create = async (_, { post }) => (await post({ model, input: "Hi" })).text();
    const { dir, openai, result } = await recorded(create, undefined, { session: "Suite / a test" });
    const { url } = await proxy({ dir, upstream: openai.url, session: "other" });

    const reply = await fetch(`${url}/responses/${JSON.parse(result).id}`);

    expect(reply.headers.get("x-respool")).toBe("derived");
    expect(await reply.text()).toBe(result);
    expect(openai.requests).toHaveLength(1);
    expect(recordingsIn(dir)).toHaveLength(1);
  });

  test("that was streamed is retrieved whole, and resumed after any event", async () => {
    const { dir, result } = await recorded(async (_, { post }) =>
      (await post({ model, input: "Tell me a story", stream: true })).text(),
    );
    const frames = result.split(/(?<=\n\n)/);
    const { response } = JSON.parse(frames.at(-1).split("data: ")[1]);
    const { url } = await proxy({ dir });
    const read = (query) => fetch(`${url}/responses/${response.id}${query}`);

    expect(await (await read("")).json()).toEqual(response);
    expect(await (await read("?stream=true")).text()).toBe(result);
    expect(await (await read("?stream=true&starting_after=3")).text()).toBe(frames.slice(4).join(""));
    expect((await read("?stream=true&starting_after=x")).status).toBe(400);
  });

  test("that was not streamed can be read as a stream that the SDK accepts", async () => {
    const script = () => [reasons("Hm"), "Looking", calls("find", { id: 1 })];
    const { dir, result } = await recorded(chain(["Hi"]), script);
    const { openai } = await proxy({ dir });

    const final = await openai.responses.stream({ response_id: result[0].id }).finalResponse();

    expect(final.output).toMatchObject(result[0].output);
  });

  test("is a 404 with store: false, as are its input items", async () => {
    const { dir, result } = await recorded(chain(["Hi"], { store: false }));
    const { url, openai } = await proxy({ dir });

    await expect(openai.responses.retrieve(result[0].id)).rejects.toThrow(
      `404 Response with id '${result[0].id}' not found.`,
    );
    expect(await outcomeOf(url, `/responses/${result[0].id}/input_items`)).toBe("404 derived");
  });

  test("is there until its run deletes it, and gone for any other run", async () => {
    const app = async (openai, { url }) => {
      const { id } = await openai.responses.create({ model, input: "Hi" });
      const before = await outcomeOf(url, `/responses/${id}`);
      await openai.responses.delete(id);
      return [id, before, await outcomeOf(url, `/responses/${id}`)];
    };
    const { dir, result } = await recorded(app);

    expect(result.slice(1)).toEqual(["200 derived", "404 derived"]);
    expect((await pass({ dir }, app)).result).toEqual(result);
    for (const session of ["default", "other"])
      expect(await outcomeOf((await proxy({ dir, session })).url, `/responses/${result[0]}`)).toBe(
        "404 derived",
      );
  });

  test("is not derived when the read includes what the recording lacks", async () => {
    const { dir, result } = await recorded(chain(["Hi"]), () => [reasons("Hm"), "Hello"]);
    const { url } = await proxy({ dir });
    const including = (name) => outcomeOf(url, `/responses/${result[0].id}?include[]=${name}`);

    expect(await including("reasoning.encrypted_content")).toBe("400 miss");
    expect(await including("file_search_call.results")).toBe("200 derived");
  });

  test("of one provider is unknown at another", async () => {
    const { dir, openai, result } = await recorded(streamed);
    const { url } = await proxy({ dir, upstreams: { other: openai.url } });

    expect(await outcomeOf(url.replace("/v1", "/u/other/v1"), `/responses/${result.id}`)).toBe("400 miss");
  });

  test("is read from a file saved with a BOM and CRLF, beside a damaged one", async () => {
    const { dir, result } = await recorded(streamed);
    const file = join(dir, recordingsIn(dir)[0]);
    writeFileSync(file, `\uFEFF${readFileSync(file, "utf8").replaceAll("\n", "\r\n")}`);
    writeFileSync(join(dir, "default", `broken.${"0".repeat(20)}.json`), "{");
    const { openai } = await proxy({ dir });

    expect((await openai.responses.retrieve(result.id)).output_text).toBe("[Tell me a story]");
  });
});

describe("input items", () => {
  const listed = async (openai, id, query) => {
    const items = [];
    for await (const item of openai.responses.inputItems.list(id, query)) items.push(item);
    return items;
  };

  test("hold the ancestors, newest first, with the same ids on every page and in every run", async () => {
    const { dir, result } = await recorded(
      chain(["A", "B", "C"]),
      ({ context }) => `after ${context.length}`,
    );
    const { id } = result[2];

    const whole = await listed((await proxy({ dir })).openai, id);
    const paged = await listed((await proxy({ dir })).openai, id, { order: "asc", limit: 2 });

    expect(textsOf(whole)).toEqual(["C", "after 3", "B", "after 1", "A"]);
    expect(paged).toEqual(whole.toReversed());
    expect(whole[1]).toMatchObject(result[1].output[0]);
    expect(whole[0]).toEqual({
      id: expect.stringMatching(/^msg_/),
      type: "message",
      status: "completed",
      role: "user",
      content: [{ type: "input_text", text: "C" }],
    });
  });

  test("show the item that a reference stands for, also across sessions", async () => {
    const { dir, openai, result } = await recorded(chain(["A"]), undefined, { session: "one" });
    const input = [{ type: "item_reference", id: result[0].output[0].id }];
    const second = await pass({ dir, upstream: openai.url, session: "two" }, chain([input]));

    expect(textsOf(await listed((await proxy({ dir })).openai, second.result[0].id))).toEqual(["[A]"]);
  });

  test("are a miss, not a shorter list, when an ancestor's file is gone", async () => {
    const { dir, result } = await recorded(chain(["first", "second"]));
    rmSync(
      join(
        dir,
        recordingsIn(dir).find((file) => file.includes("first")),
      ),
    );

    expect(await outcomeOf((await proxy({ dir })).url, `/responses/${result[1].id}/input_items`)).toBe(
      "400 miss",
    );
  });

  test.for(["limit=0", "limit=101", "limit=x", "order=up"])("refuse %s", async (query) => {
    const { dir, result } = await recorded(chain(["A"]));
    const { url } = await proxy({ dir });

    expect(await outcomeOf(url, `/responses/${result[0].id}/input_items?${query}`)).toBe("400 derived");
  });
});

describe("a conversation's items", () => {
  const texts = async (openai, id) =>
    textsOf((await openai.conversations.items.list(id, { order: "asc" })).data);

  test("are those of the run so far, through turns, additions and deletions", async () => {
    const app = async (openai) => {
      const { id } = await openai.conversations.create({ items: [{ role: "user", content: "A" }] });
      const seen = [await texts(openai, id)];
      await openai.responses.create({ model, input: "B", conversation: { id } });
      const added = await openai.conversations.items.create(id, { items: [{ role: "user", content: "C" }] });
      seen.push(await texts(openai, id));
      await openai.conversations.items.delete(added.data[0].id, { conversation_id: id });
      seen.push(await texts(openai, id));
      await openai.conversations.delete(id);
      return [...seen, await texts(openai, id).catch(({ status }) => status)];
    };
    const { dir, result } = await recorded(app);

    expect(result).toEqual([["A"], ["A", "B", "[A | B]", "C"], ["A", "B", "[A | B]"], 404]);
    expect((await pass({ dir }, app)).result).toEqual(result);
  });

  test("leave out the old version of a changed turn, even in a pool", async () => {
    const { dir, openai, result } = await recorded(converse(["A", "old"]));
    await pass({ dir, upstream: openai.url }, converse(["A", "new"]));

    const reader = await proxy({ dir, session: "other" });

    expect(await texts(reader.openai, result.conversation)).toEqual(["A", "[A]", "new", "[A | [A] | new]"]);
  });
});

test("a recorded read wins over a derived one", async () => {
  const app = async (openai) => openai.responses.inputItems.list((await streamed(openai)).id).asResponse();
  const { dir, result } = await recorded(app, undefined, { mode: "record" });
  const replay = (await pass({ dir }, app)).result;

  expect(replay.headers.get("x-respool")).toBe("replayed");
  expect(await replay.text()).toBe(await result.text());
});

test.for([
  ["record", "200 recorded"],
  ["off", "200 passed"],
])("nothing is derived in %s", async ([mode, outcome]) => {
  const { dir, openai, result } = await recorded(streamed);
  const { url } = await proxy({ dir, upstream: openai.url, mode });

  expect(await outcomeOf(url, `/responses/${result.id}`)).toBe(outcome);
});

test("an id that no recording holds is a miss in strict, and goes to the upstream in auto", async () => {
  const { dir, openai } = await recorded(streamed);

  expect(await outcomeOf((await proxy({ dir })).url, "/responses/resp_0")).toBe("400 miss");
  expect(await outcomeOf((await proxy({ dir, upstream: openai.url })).url, "/responses/resp_0")).toBe(
    "404 recorded",
  );
});

test("the files behind a derived read are not marked obsolete", async () => {
  const { dir, openai, result } = await recorded(chain(["A", "B"]), undefined, { session: "chat" });

  await pass({ dir, upstream: openai.url, session: "chat" }, (client) =>
    client.responses.inputItems.list(result[1].id),
  );

  expect(JSON.parse(readFileSync(join(dir, "chat/session.json"), "utf8")).obsolete).toEqual([]);
});
