import { expect, test } from "vitest";
import { generic } from "../../../src/dialects/generic/index.ts";
import { Secrets } from "../../../src/redaction/secrets.ts";
import { API_KEY } from "../../support/setting.ts";

test("log probabilities in a stream of JSON lines do not spell out a redacted secret", () => {
  const logprobs = API_KEY.match(/.{4}/g).map((token) => ({ token, logprob: 0 }));
  const lines = [{ response: API_KEY, logprobs }, { done: true }];
  const response = {
    status: 200,
    headers: { "content-type": "application/x-ndjson" },
    body: lines.map((line) => `${JSON.stringify(line)}\n`),
  };

  const { body } = new Secrets({}, []).response(response, generic);

  expect(body).toEqual(['{"response":"[redacted]","logprobs":[]}\n', '{"done":true}\n']);
});
