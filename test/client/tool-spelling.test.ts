import fc from "fast-check";
import { expect, test } from "vitest";
import { spelled, spellingOf, stillFitting } from "../../src/core/json/spelling.ts";
import { API_KEY, everythingIn, proxy, temporaryDir } from "../support/setting.ts";

async function replayOf(output, options) {
  const dir = temporaryDir();
  const call = async ({ url }, route, body) =>
    (await fetch(url.replace("/v1", `/_respool/tools/${route}`), { method: "POST", body })).text();
  const recorder = await proxy({ dir, mode: "auto", upstream: "http://unused.test/v1", ...options });
  const { ticket } = JSON.parse(await call(recorder, "begin", '{"name": "sum"}'));
  await call(recorder, "end", `{"ticket": "${ticket}", "output": ${output}}`);
  return {
    text: await call(await proxy({ dir, ...options }), "begin", '{"name": "sum"}'),
    stored: everythingIn(dir),
  };
}

test("a tool's 20.0 and its order of numbered names replay as they were written", async () => {
  const { text } = await replayOf(
    '{"total": 20.0, "by_id": {"10": "b", "2": "a"}, "more": [1e-07, -0.0, 12345678901234567891]}',
  );
  expect(text).toContain(
    '"output":{"total":20.0,"by_id":{"10":"b","2":"a"},"more":[1e-07,-0.0,12345678901234567891]}',
  );
  expect(Object.keys(JSON.parse(text))).toEqual(["action", "file", "output"]);
});

test("what is redacted or sanitized does not come back with the spelling", async () => {
  const sanitize = (recording) => ({ ...recording, output: { ...recording.output, card: 0 } });
  const { text, stored } = await replayOf(
    `{"key": "${API_KEY}", "card": 12345678901234567891, "total": 20.0}`,
    { tools: { sum: { sanitize } } },
  );
  expect(text).toContain('"card":0,"total":20.0}');
  for (const secret of [API_KEY, "12345678901234567891"]) expect(text + stored).not.toContain(secret);
});

test("a spelling that an edit has outdated, or that is nonsense, changes no value", () => {
  const spelling = spellingOf({ a: 20, b: 3 }, '{"output": {"a": 20.0, "b": 3.0}}', "output");
  expect(stillFitting(spelling, { a: 21, b: 3 })).toEqual({ "/1": "3.0" });
  const anySpelling = fc.dictionary(
    fc.constantFrom("", "/0", "/1", "/0/0"),
    fc.oneof(fc.string(), fc.array(fc.nat(3))),
  );
  const keepsValue = fc.property(fc.jsonValue(), anySpelling, (value, given) => {
    expect(JSON.parse(spelled(value, given))).toEqual(JSON.parse(JSON.stringify(value)));
  });
  fc.assert(keepsValue, { seed: 12 });
});
