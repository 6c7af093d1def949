import { describe, expect, test } from "vitest";
import { readTurn } from "../../src/dialects/index.ts";
import { downgrade } from "../support/format-1.ts";
import { everythingIn, temporaryDir, upstream } from "../support/setting.ts";
import { chain, model } from "../support/state.ts";
import { CALLS, inRun } from "../support/stubs.ts";
import { sendError } from "../support/upstream.ts";
import { weatherScript } from "../support/upstreams/providers.ts";
import { statefulUpstream } from "../support/upstreams/stateful-upstream.ts";

const ignore = ["stream"];
const hi = { model: "m", input: "Hi" };

const turnOf = ({ entries }) => {
  const { turn, output } = readTurn(entries[0].recording);
  return { output, id: turn.responseId, usage: turn.usage, finishReason: turn.finishReason };
};

describe.each(Object.keys(CALLS))("%s", (dialect) => {
  const { plain, streamed } = CALLS[dialect];

  test.each([
    ["a plain call answers a stream", plain, streamed],
    ["a stream answers a plain call", streamed, plain],
  ])("the recording of %s", async (_, first, second) => {
    const options = { dir: temporaryDir(), ignore, capture: true };
    const recorded = await inRun({ ...options, upstream: (await upstream(weatherScript)).url }, first);
    const files = everythingIn(options.dir);
    const derived = await inRun(options, second);
    expect(turnOf(derived)).toEqual(turnOf(recorded));
    expect(derived).toMatchObject({ counts: { derived: 1 }, used: recorded.used, obsolete: [] });
    expect(everythingIn(options.dir)).toBe(files);
  });

  test("without the setting, the miss names it", async () => {
    const dir = temporaryDir();
    await inRun({ dir, upstream: (await upstream(weatherScript)).url }, plain);
    const { problems } = await inRun({ dir }, (clients) => streamed(clients).catch(() => {}));
    expect(problems[0].message).toContain('ignore: ["stream"],');
  });
});

const served = (bodies) => async (clients) => {
  const outcomes = [];
  for (const body of bodies) {
    const reply = await clients.post(body);
    const text = /Answer \d/.exec(await reply.text());
    outcomes.push(`${reply.headers.get("x-respool")} ${text}`);
  }
  return outcomes;
};
const stream = { ...hi, stream: true };

test("each style goes through the takes in order, and a changed request misses without that advice", async () => {
  const dir = temporaryDir();
  await inRun({ dir, ignore, upstream: (await upstream()).url }, served([hi, hi]));
  const { result, problems } = await inRun({ dir, ignore }, served([stream, hi, stream, stream]));
  expect(result).toEqual(["derived Answer 1", "replayed Answer 1", "derived Answer 2", "miss null"]);
  expect(problems[0].message).toContain("more often than it was recorded");
  const changed = await inRun({ dir }, served([{ ...stream, input: "Ho" }]));
  expect(changed.problems[0].message).not.toContain("ignore:");
});

test("recordings of format 1 keep their own style, and answer the other where there is none", async () => {
  const dir = temporaryDir();
  const other = { ...hi, input: "Other" };
  await inRun({ dir, ignore, mode: "record", upstream: (await upstream()).url }, served([hi, stream, other]));
  await downgrade(dir, { ignore });
  const { result } = await inRun({ dir, ignore }, served([stream, hi, { ...other, stream: true }]));
  expect(result).toEqual(["replayed Answer 2", "replayed Answer 1", "derived Answer 3"]);
});

test("an error answers only the style that it was given in", async () => {
  const dir = temporaryDir();
  const live = await upstream(({ response }) => sendError(response, 400, "This model cannot stream."));
  await inRun({ dir, ignore, upstream: live.url }, served([stream]));
  expect((await inRun({ dir, ignore }, served([stream, hi]))).result).toEqual(["replayed null", "miss null"]);
});

test("a derived stream has today's values, and a chain carries on from it", async () => {
  const options = { dir: temporaryDir(), ignore, variables: { date: "date" } };
  await inRun({ ...options, upstream: (await statefulUpstream()).url }, ({ openai }) =>
    chain(["2026-01-02", "b"])(openai),
  );
  const { result } = await inRun(options, async ({ openai }) => {
    const texts = [];
    const ask = (body) =>
      openai.responses
        .stream({ model, ...body })
        .on("response.output_text.delta", ({ delta }) => texts.push(delta))
        .finalResponse();
    await ask({ input: "b", previous_response_id: (await ask({ input: "2027-03-04" })).id });
    return texts.join("");
  });
  expect(result).toBe("[2027-03-04][2027-03-04 | [2027-03-04] | b]");
});

test("the miss of a changed prompt does not blame the style that is ignored", async () => {
  const dir = temporaryDir();
  await inRun({ dir, ignore, upstream: (await upstream()).url }, served([stream]));
  const { problems } = await inRun({ dir, ignore }, served([{ ...hi, input: "Ho" }]));
  expect(problems[0].nearest.differences).toMatchObject([{ recorded: "Hi", received: "Ho" }]);
});
