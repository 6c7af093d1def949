// Each variant of a call, under each kind of key, alone and together.
import { expect, test } from "vitest";
import { downgrade } from "../support/format-1.ts";
import { temporaryDir } from "../support/setting.ts";
import { model, pass } from "../support/state.ts";
import { statefulUpstream } from "../support/upstreams/stateful-upstream.ts";

const TOKEN = "Zq8Lm2Xv7Rt4Kp9Wd3Hs6Bn1";

/** Two workers, each in a conversation of its own. The order of `names` decides who gets which id. */
const workers =
  (names, { stream }) =>
  async (openai) => {
    const ids = {};
    for (const name of names) ids[name] = (await openai.conversations.create({})).id;
    const answers = {};
    for (const name of names) {
      const body = { model, input: `${name} has ${TOKEN}`, conversation: ids[name] };
      const { responses } = openai;
      answers[name] = (await (stream ? responses.stream(body).finalResponse() : responses.create(body))).id;
    }
    return answers;
  };

const combinations = ["today's key", "format 1", "a secret that only the recorder knew"].flatMap((key) =>
  ["its own style", "another style"].flatMap((style) =>
    ["its own id", "a twin's id"].map((id) => [key, style, id]),
  ),
);

test.for(combinations)("a call is found under %s, in %s, with %s", async ([key, style, id]) => {
  const rules = { dir: temporaryDir(), ignore: ["stream"] };
  const secrets = key.includes("secret") ? [TOKEN] : [];
  const live = { ...rules, secrets, upstream: (await statefulUpstream()).url };
  const { result } = await pass(live, workers(["a", "b"], { stream: false }));
  if (key === "format 1") await downgrade(rules.dir, rules);

  const order = id === "its own id" ? ["a", "b"] : ["b", "a"];
  const replayed = await pass(rules, workers(order, { stream: style === "another style" }));

  expect(replayed).toMatchObject({ result, problems: [] });
});
