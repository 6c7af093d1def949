import fc from "fast-check";
import { expect, test } from "vitest";
import { serializeRecording } from "../../src/store/format.ts";
import { withoutRequestBody } from "../../src/store/without-request-body.ts";

const request = { method: "POST", path: "/v1/responses" };
const fileWith = (body, text) =>
  serializeRecording({ respool: 2, summary: {}, request: { ...request, body }, response: { body: [text] } });
const lookalike = { request: { body: 1 }, response: { body: '\n  },\n  "response": {' } };

test("only the request's body is left out, whatever it and the reply hold", () => {
  const bodies = fc.oneof(fc.jsonValue(), fc.constantFrom(undefined, lookalike));
  const texts = fc.constantFrom("Hello", JSON.stringify(lookalike, null, 2));
  const property = fc.property(bodies, texts, (body, text) => {
    const file = fileWith(body, text);
    expect(JSON.parse(withoutRequestBody(Buffer.from(file)))).toEqual({ ...JSON.parse(file), request });
  });
  fc.assert(property, { seed: 1 });
});

test.for([0, 1, 4])("a file that is indented by %i stays whole", (indent) => {
  const file = Buffer.from(JSON.stringify(JSON.parse(fileWith(lookalike, "Hello")), null, indent));
  expect(withoutRequestBody(file)).toBe(file);
});
