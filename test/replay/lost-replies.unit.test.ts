import { expect, test } from "vitest";
import { recordingsIn, temporaryDir, upstream } from "../support/setting.ts";
import { model, pass } from "../support/state.ts";
import { sendError } from "../support/upstream.ts";

const body = { model, input: "Hi" };
/** Sends the request once for each number, which is the SDK's count of retries. */
const attempts =
  (...counts) =>
  async (_openai, { post }) => {
    const texts = [];
    for (const count of counts) {
      const reply = await (await post(body, { headers: { "x-stainless-retry-count": `${count}` } })).json();
      texts.push(reply.output?.[0].content[0].text);
    }
    return texts;
  };

test("the retry of a request whose reply was never read gets the same take", async () => {
  const live = { dir: temporaryDir(), upstream: (await upstream()).url };
  const result = ["Answer 1", "Answer 1", "Answer 2", "Answer 2"];
  for (const options of [live, { dir: live.dir }])
    expect(await pass(options, attempts(0, 1, 0, 1))).toMatchObject({ result, problems: [] });
  expect(recordingsIn(live.dir)).toHaveLength(2);
});

test.for([false, true])(
  "the retry after a 429 gets a take of its own (recordErrors: %s)",
  async (recordErrors) => {
    const { url } = await upstream(({ number, response }) =>
      number === 2 ? sendError(response, 429) : `Answer ${number}`,
    );
    const { result } = await pass({ dir: temporaryDir(), upstream: url, recordErrors }, attempts(0, 0, 1));
    expect(result).toEqual(["Answer 1", undefined, "Answer 3"]);
  },
);

test("a caller that leaves before a paced reply uses up no take", async () => {
  const live = { dir: temporaryDir(), upstream: (await upstream()).url };
  await pass(live, attempts(0));
  const { problems } = await pass({ dir: live.dir, speed: 0.00001 }, async (_openai, { post }) => {
    for (const _attempt of [1, 2]) {
      await expect(post(body, { signal: AbortSignal.timeout(200) })).rejects.toThrow("timeout");
      await post({}, { path: "/../_respool/none" });
    }
  });
  expect(problems).toEqual([]);
});
