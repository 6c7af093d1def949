import { expect, test } from "vitest";
import { loadSession } from "../../src/index.ts";
import { proxy, temporaryDir, upstream } from "../support/setting.ts";
import { sendError } from "../support/upstream.ts";

/** Each call of the result is one passing run of the session `chat`. */
async function runsAgainst(script) {
  const [dir, live] = [temporaryDir(), await upstream(script)];
  return async (fields) => {
    const started = await proxy({ dir, session: "chat", upstream: live.url });
    const reply = await (await started.post({ model: "m", ...fields })).json();
    await started.close();
    return { reply, logs: started.logs, ...loadSession("chat", { dir }) };
  };
}

test("the turns that an app carries on from, by an id kept between runs, are not obsolete", async () => {
  const run = await runsAgainst();
  await run({ input: "Abandoned" });
  const first = await run({ input: "One" });
  const second = await run({ input: "Two", previous_response_id: first.reply.id });
  const { obsolete, conversations } = await run({ input: "Three", previous_response_id: second.reply.id });

  expect(obsolete).toEqual([expect.stringMatching(/^abandoned\./)]);
  expect(conversations.map(({ turns }) => turns.length)).toEqual([3]);
});

test("a recording is not obsolete while the call that replaces it could not be recorded", async () => {
  const run = await runsAgainst(({ number, response }) => (number === 2 ? sendError(response, 401) : "Yes"));
  await run({ input: "Old" });

  const refused = await run({ input: "New" });
  expect(refused.obsolete).toEqual([]);
  expect(refused.logs.at(-1)).toContain('1 live call of session "chat" stored nothing');
  expect((await run({ input: "New" })).obsolete).toEqual([expect.stringMatching(/^old\./)]);
});
