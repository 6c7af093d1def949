import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { sized } from "../support/scale.ts";
import { proxy, recordingsIn, temporaryDir, upstream } from "../support/setting.ts";

const body = { model: "gpt-5", input: "Hello", stream: true };

function* pathsIn(value, path = []) {
  yield path;
  if (value && typeof value === "object")
    for (const key of Object.keys(value).slice(0, 12)) yield* pathsIn(value[key], [...path, key]);
}
const withValue = (value, [key, ...rest], replacement) =>
  key === undefined
    ? replacement
    : Object.assign(Array.isArray(value) ? [] : {}, value, {
        [key]: withValue(value[key], rest, replacement),
      });

test("a mangled recording replays or is an error that names it, and never brings the proxy down", async () => {
  const dir = temporaryDir();
  await (await (await proxy({ dir, upstream: (await upstream(() => "Hi")).url })).post(body)).text();
  const file = join(dir, recordingsIn(dir)[0]);
  const bytes = readFileSync(file);
  const original = JSON.parse(bytes.toString());
  const spliced = fc
    .tuple(fc.nat(bytes.length), fc.nat(40), fc.uint8Array({ maxLength: 8 }))
    .map(([at, cut, added]) => Buffer.concat([bytes.subarray(0, at), added, bytes.subarray(at + cut)]));
  const retyped = fc
    .tuple(fc.constantFrom(...pathsIn(original)), fc.jsonValue({ maxDepth: 2 }))
    .map(([path, value]) => JSON.stringify(withValue(original, path, value)));

  const { post } = await proxy({ dir, repeat: "cycle" });
  const survives = fc.asyncProperty(fc.oneof(spliced, retyped), async (mangled) => {
    writeFileSync(file, mangled);
    const reply = await post(body);
    const text = await reply.text();
    if (reply.headers.get("x-respool") !== "replayed")
      expect(JSON.parse(text).error).toMatchObject({
        code: "respool_damaged_file",
        message: expect.stringContaining(file),
      });
  });
  await fc.assert(survives, { seed: 1, numRuns: sized(300, 10_000) });
});
