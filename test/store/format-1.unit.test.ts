import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadSession } from "../../src/index.ts";
import { SESSIONS } from "../fixtures/format-1/calls.ts";
import { proxy, recordingsIn } from "../support/setting.ts";

const dir = join(import.meta.dirname, "../fixtures/format-1/recordings");
const stored = recordingsIn(dir).map((file) => JSON.parse(readFileSync(join(dir, file), "utf8")));
const replyOf = ({ response, output }) => response?.body.join("") ?? JSON.stringify(output);

test.each(Object.keys(SESSIONS))("format 1 still opens and matches: %s", async (session) => {
  const { calls, rules } = SESSIONS[session];
  const recorded = stored.filter((recording) => recording.session === session).map(replyOf);
  const strict = await proxy({ dir, session, upstreams: { other: "http://127.0.0.1:9/v1" }, ...rules });

  const replies = [];
  for (const call of calls) replies.push(await call(strict));
  expect((await strict.close()).problems).toEqual([]);
  expect(replies.sort()).toEqual(recorded.sort());
  expect((await loadSession(session, { dir })).entries).toHaveLength(calls.length);
});
