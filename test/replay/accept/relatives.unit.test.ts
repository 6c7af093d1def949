import { expect, test } from "vitest";
import { proxyBackend } from "../../../src/client/find-backend.ts";
import { downgrade } from "../../support/format-1.ts";
import { temporaryDir, upstream } from "../../support/setting.ts";
import { model, pass, readRecordings } from "../../support/state.ts";
import { asks, outcomesOf, suite, textsOf } from "./app.ts";

const [TYPO, FIXED] = [{ instructions: "Be breif." }, { instructions: "Be brief." }];

test("a wrapped tool replays between accepted turns, and misses when its input changes", async () => {
  const where = { dir: temporaryDir(), session: "test" };
  let runs = 0;
  const app =
    (instructions, order) =>
    async (openai, { url }) => {
      const first = await openai.responses.create({ model, instructions, input: "Hi" });
      const backend = proxyBackend(new URL(url).origin);
      const begun = await backend.begin({ name: "lookup", input: order }).catch(() => undefined);
      if (!begun) return "miss";
      const output = begun.ticket ? `Run ${++runs}` : begun.output;
      if (begun.ticket) await backend.end({ ticket: begun.ticket, output });
      const second = await openai.responses.create({ model, instructions, input: output });
      return [first.output_text, output, second.output_text];
    };
  const { result } = await pass({ ...where, upstream: (await upstream()).url }, app("Be breif.", 1));
  const accept = { ...where, mode: "accept" };
  expect(await pass(accept, app("Be brief.", 1))).toMatchObject({
    result,
    counts: { accepted: 2, replayed: 1 },
  });
  expect(await pass(accept, app("Be brief.", 2))).toMatchObject({ counts: { missed: 1 } });
  expect(runs).toBe(1);
});

test("a proxy that keeps serving starts its accepted takes over when the app is run again", async () => {
  const where = { dir: temporaryDir(), repeat: "cycle" };
  const app = (instructions, times) => async (openai) => {
    const answers = [];
    while (answers.length < times)
      answers.push((await openai.responses.create({ model, instructions, input: "Hi" })).output_text);
    return answers;
  };
  const { result } = await pass(
    { ...where, repeat: "next", upstream: (await upstream()).url },
    app("Be breif.", 2),
  );
  expect(await pass({ ...where, mode: "accept" }, app("Be brief.", 4))).toMatchObject({
    result: [...result, ...result],
    problems: [],
    counts: { accepted: 2, replayed: 2 },
  });
});

test("a recording of format 1 is accepted into today's format", async () => {
  const { run, dir } = await suite();
  const recorded = await run("auto", asks(TYPO));
  await downgrade(dir);
  expect(outcomesOf(await run("accept", asks(FIXED)))).toEqual(["accepted"]);
  expect(readRecordings(dir)).toMatchObject([{ respool: 2, accepted: { changed: ["instructions"] } }]);
  expect(textsOf(await run("strict", asks(FIXED)))).toEqual(textsOf(recorded));
});

test("a recording of format 1 belongs to the request that still replays it", async () => {
  const { run, dir, files } = await suite();
  await run("auto", asks(TYPO));
  await downgrade(dir);
  const before = files();
  for (const app of [asks(TYPO, FIXED), asks(FIXED, TYPO)]) {
    expect((await run("accept", app)).problems).toHaveLength(1);
    expect(files()).toEqual(before);
  }
});
