import { expect, test } from "vitest";
import { asking, MISS, record } from "../support/cycle.ts";
import { filesIn } from "../support/setting.ts";

test("an async key decides what counts, and sees the normalised request", async () => {
  const seen = [];
  const key = async (request) => {
    seen.push(request);
    return request.body.input;
  };
  const { replay } = await record(asking("Hi", { user: "ann" }), { key });

  expect(seen).toEqual([{ method: "POST", path: "/v1/responses", body: { model: "gpt-5", input: "Hi" } }]);
  expect(await replay(asking("Hi", { model: "other", temperature: 0 }))).toBe("Answer 1");
  expect(await replay(asking("Bye"))).toMatch(MISS);
});

test("a key that leaves out `stream` does not answer a stream with plain JSON", async () => {
  const { replay } = await record(asking("Hi"), { key: ({ body }) => body.input });
  expect(await replay(asking("Hi", { stream: true }))).toMatch(MISS);
});

test("an ignored path may differ or be absent, and the upstream still gets it", async () => {
  const tools = (description) => [{ type: "function", name: "look", description }];
  const { replay, requests } = await record(
    asking("Hi", { reasoning: { effort: "low" }, tools: tools("A") }),
    {
      ignore: ["reasoning.effort", "tools[*].description"],
    },
  );

  expect(requests[0].body.reasoning).toEqual({ effort: "low" });
  expect(await replay(asking("Hi", { tools: tools("B") }))).toBe("Answer 1");
  expect(await replay(asking("Hi", { tools: tools("A"), reasoning: { summary: "auto" } }))).toMatch(MISS);
});

test("ignoring two entries of a list does not hide a third", async () => {
  const messages = (...texts) => asking(texts.map((content) => ({ role: "user", content })));
  const { replay } = await record(messages("a", "b", "c"), { ignore: ["input[0]", "input[1]"] });

  expect(await replay(messages("x", "y", "c"))).toBe("Answer 1");
  expect(await replay(messages("a", "b", "z"))).toMatch(MISS);
});

test("a miss caused by a new version says so", async () => {
  const { replay } = await record(asking("Hi"), { version: "1" });

  expect(await replay()).toBe("Answer 1");
  expect(await replay(undefined, { version: "2" })).toContain(
    'It has version "1", and the version is now "2"',
  );
});

test("a version callback retires only the requests that it names", async () => {
  const { replay } = await record(async (proxy) => [await asking("Hi")(proxy), await asking("Bye")(proxy)]);
  const version = async ({ body }) => (body.input === "Bye" ? "2" : undefined);

  expect(await replay(undefined, { version })).toEqual(["Answer 1", expect.stringContaining("retires it")]);
});

const fail = () => {
  throw new Error("Boom");
};
const appending = (recording) => {
  recording.request.body.input += "!";
  return recording;
};

test.for([
  [{ key: fail }, "The key callback threw: Boom"],
  [{ key: () => {} }, "The key callback returned nothing"],
  [{ key: ({ body }) => new Set([body.input]) }, "holds a Set"],
  [{ version: async () => fail() }, "The version callback threw: Boom"],
  [{ version: () => 2 }, "must return a string"],
  [{ sanitize: fail }, "The sanitize callback threw: Boom"],
  [
    { sanitize: (recording) => (recording.response ? fail() : recording) },
    "The sanitize callback threw: Boom",
  ],
  [{ sanitize: (recording) => recording.response.body }, "has no response yet"],
  [{ sanitize: () => {} }, "must return the recording"],
  [{ sanitize: appending }, "is not idempotent"],
  [
    {
      sanitize: ({ request, response }) => ({
        request: response ? { ...request, body: {} } : request,
        response,
      }),
    },
    "with and without its response",
  ],
])("a faulty callback is a clear error and writes nothing: %# $1", async ([rules, message]) => {
  const { dir, live, problems } = await record(asking("Hi"), rules);

  expect(live).toContain(message);
  expect(problems).toMatchObject([{ code: "callback_failed" }]);
  expect(filesIn(dir)).toEqual([]);
});
