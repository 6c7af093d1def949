import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readBaseline } from "../../src/evals/baseline.ts";
import { readRows } from "../../src/evals/row-files.ts";
import { parseRecording } from "../../src/store/format.ts";
import { parseManifest } from "../../src/store/manifest.ts";
import { recordingsIn, temporaryDir } from "../support/setting.ts";
import { imported, recordingsOf } from "../upkeep/import/support.ts";

function saved(content) {
  const path = join(temporaryDir(), "saved.json");
  writeFileSync(path, content);
  return path;
}

const windows1252 = (text) => Buffer.from(text, "latin1");
const asking = (content) => ({ messages: [{ role: "user", content }] });

const cassette = (body, headers = "{}") => `interactions:
- request:
    method: POST
    uri: https://api.openai.com/v1/embeddings
    headers: ${headers}
    body: ${body}
  response:
    status: {code: 200}
    headers: {Content-Type: [application/json]}
    body:
      string: '{"object": "list", "data": [{"embedding": [0.5]}]}'
`;

test("a recording, session.json, baseline or row in Windows-1252 is refused by name", async () => {
  const { dir } = await imported(cassette(`'{"model": "m", "input": "café"}'`));
  const recording = readFileSync(join(dir, recordingsIn(dir)[0]), "utf8");
  expect(parseRecording(Buffer.from(`\uFEFF${recording}`), "a.json").request.body.input).toBe("café");
  expect(() => parseRecording(windows1252(recording), "a.json")).toThrow(/a\.json: it is not UTF-8/);

  const manifest = JSON.stringify({ respool: 1, session: "café", used: [], obsolete: [] });
  expect(() => parseManifest(windows1252(manifest), "session.json")).toThrow(/session\.json: .*UTF-8/);

  const baseline = JSON.stringify({ respoolBaseline: 1, scores: { m: { café: 1 } } });
  await expect(readBaseline(saved(windows1252(baseline)))).rejects.toThrow(/saved\.json: .*UTF-8/);

  const rows = `{}\n${JSON.stringify(asking("café"))}`;
  await expect(readRows(saved(windows1252(rows)))).rejects.toThrow(/Line 2 of .*not saved as UTF-8/);
});

test.each([
  [{ role: "user", text: "Hi" }, "text"],
  [{ role: "user", content: null, parts: [{ text: "Hi" }] }, "parts"],
  [{ role: "assistant", tool_calls: [], Content: "Hi" }, "Content"],
])("a message with its text under another name is an error with its line: %j", async (message, name) => {
  const path = saved(`{}\n${JSON.stringify({ messages: [message] })}`);
  await expect(readRows(path)).rejects.toThrow(new RegExp(`Line 2 of .*expected content, found ${name}`));
});

test("a message needs no content beside a tool call or a refusal", async () => {
  const call = { id: "c", type: "function", function: { name: "f", arguments: "{}" } };
  const messages = [
    { role: "assistant", tool_calls: [call], id: "m1" },
    { role: "assistant", content: null, refusal: "No" },
  ];
  expect(await readRows(saved(JSON.stringify({ messages })))).toMatchObject([{ messages }]);
});

test("rows as one JSON array are the same rows", async () => {
  const rows = [asking("a"), asking("b")];
  const lines = await readRows(saved(rows.map((row) => JSON.stringify(row)).join("\n")));
  expect(await readRows(saved(JSON.stringify(rows)))).toEqual(lines);
  expect(await readRows(saved(`\uFEFF\r\n${JSON.stringify(rows, null, 2)}`))).toEqual(lines);
  await expect(readRows(saved('[{}, {"messages": 1}]'))).rejects.toThrow(/Row 2 of .*messages/);
});

test.each([
  ["{input: café, model: m}", '{"input": "café", "model": "m"}'],
  ["{input: a, user: Null, stream: FALSE}", '{"input": "a", "user": null, "stream": false}'],
  ["{fields: [a], file: true, state: [b]}", '{"fields": ["a"], "file": true, "state": ["b"]}'],
])("a request body that vcrpy stored as a mapping gets the key of its JSON: %s", async (mapping, json) => {
  const [fromMapping, fromText] = [await imported(cassette(mapping)), await imported(cassette(`'${json}'`))];
  expect(recordingsOf(fromMapping.dir)[0].request.body).toEqual(JSON.parse(json));
  expect(recordingsIn(fromMapping.dir)).toEqual(recordingsIn(fromText.dir));
});

test("a form that vcrpy stored as a mapping is not taken for JSON", async () => {
  const { dir } = await imported(cassette("{a: b}", "{Content-Type: [application/x-www-form-urlencoded]}"));
  expect(recordingsIn(dir)).toEqual([]);
});

test.each(["'", '"'])("tab-indented lines inside %s quotes are folded, as PyYAML does", async (quote) => {
  const json = '{\n\t"model": "m",\n\t"input": "a\n\t\tb"\n}';
  const { dir } = await imported(
    cassette(quote + (quote === '"' ? json.replaceAll('"', '\\"') : json) + quote),
  );
  expect(recordingsOf(dir)[0].request.body).toEqual({ model: "m", input: "a b" });
});
