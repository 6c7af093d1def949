import { expect, test } from "vitest";
import { proxy, temporaryDir, upstream } from "../support/setting.ts";

const post = async (url, body) =>
  (
    await fetch(url, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(body),
    })
  ).json();

async function pool() {
  let count = 0;
  const { url } = await proxy({
    dir: temporaryDir(),
    upstream: (await upstream(() => `answer ${++count}`)).url,
  });
  const runs = url.replace("/v1", "/_respool/runs");
  const open = async (options) => {
    const run = await post(runs, { session: "shared", pool: true, mode: "record", ...options });
    return {
      ask: async (input = "topic") =>
        (await post(`${run.url}/responses`, { model: "m", input })).output[0].content[0].text,
      finish: (passed = true) => post(`${runs}/${run.id}/finish`, { passed }),
    };
  };
  return open;
}

test("in record, the runs of one suite share each take of a pool, and the next suite asks again", async () => {
  const open = await pool();
  for (const [suite, expected] of [
    ["first", ["answer 1", "answer 2"]],
    ["second", ["answer 3", "answer 4"]],
  ]) {
    const askTwice = async (options) => {
      const run = await open(options);
      const answers = [await run.ask(), await run.ask()];
      expect((await run.finish()).problems).toEqual([]);
      return answers;
    };
    expect(await Promise.all([askTwice({ suite }), askTwice({ suite })])).toEqual([expected, expected]);
    expect(await askTwice({ suite })).toEqual(expected);
    expect(await askTwice({ mode: "strict" })).toEqual(expected);
  }
});

test("a shared answer is kept by the run that passes, though the run that asked has failed", async () => {
  const open = await pool();
  const answerOf = async (options, passed) => {
    const run = await open(options);
    const answer = await run.ask();
    await run.finish(passed);
    return answer;
  };
  await answerOf({ mode: "auto" });
  await answerOf({ suite: "s" }, false);
  expect(await answerOf({ mode: "strict" })).toBe("answer 1");
  expect(await answerOf({ suite: "s" })).toBe("answer 2");
  expect(await answerOf({ mode: "strict" })).toBe("answer 2");
});

test("a run that passes does not take away the new answers of another that is still open", async () => {
  const open = await pool();
  const earlier = await open({ mode: "auto" });
  await earlier.ask();
  await earlier.finish();
  const runs = [await open({ suite: "again" }), await open({ suite: "again" })];
  for (const run of runs) expect(await run.ask(await run.ask())).toBe("answer 3");
  for (const run of runs) expect((await run.finish()).problems).toEqual([]);
});
