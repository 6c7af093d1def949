import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { EvaluationRow, readRows, writeRows } from "../../../src/evals/index.ts";
import { asks } from "../../support/evaluation.ts";
import { API_KEY, filesIn, temporaryDir } from "../../support/setting.ts";

function fileWith(content) {
  const path = join(temporaryDir(), "rows.jsonl");
  writeFileSync(path, content);
  return path;
}
const line = (text) => JSON.stringify(asks(text));

test("rows survive a round trip, with unknown fields and awkward text", async () => {
  const path = join(temporaryDir(), "new/rows.jsonl");
  const rows = [
    asks("a\nb\u2028c\u0085\u202e\u001b[2J 🎉", { mine: { x: 1 }, ground_truth: [1, null] }),
    asks(""),
  ];
  await writeRows(path, rows);
  expect(await readRows(path)).toMatchObject(rows);
  expect(readFileSync(path, "utf8").split(/[\n\u2028\u0085\u202e]/)).toHaveLength(3);
});

test("a BOM, CRLF, blank lines and no last newline read like a clean file", async () => {
  const clean = await readRows(fileWith(`${line("a")}\n${line("b")}\n`));
  expect(clean).toHaveLength(2);
  expect(await readRows(fileWith(`\ufeff${line("a")}\r\n\r\n  \r\n${line("b")}`))).toEqual(clean);
});

test.each([
  [`${line("a")}\n\n{"messages": [`, /Line 3 of .*rows.jsonl is not JSON/],
  [
    `${line("a")}\n{"messages": [{"content": "x"}]}`,
    /Line 2 of .* is not an EvaluationRow. messages\[0\].role/,
  ],
  [`${line("a")}\nnull`, /Line 2 of .* is not an EvaluationRow/],
  [`[${line("a")}]`, /Line 1 of .* is not an EvaluationRow/],
  [Buffer.from(`${line("a")}\n${line("é")}`, "latin1"), /Line 2 of .*Save the file as UTF-8/],
])("a bad line is reported with its number (%#)", async (content, message) => {
  await expect(readRows(fileWith(content))).rejects.toThrow(message);
});

test("a missing file is named", async () => {
  await expect(readRows(join(temporaryDir(), "none.jsonl"))).rejects.toThrow(
    /Cannot read rows from .*none.jsonl/,
  );
});

test("a bad row leaves the old file as it was", async () => {
  const path = fileWith("old");
  await expect(writeRows(path, [asks("a"), { messages: 1 }])).rejects.toThrow("Row 2 is not");
  await expect(writeRows(path, [asks("a"), { ground_truth: 1n }])).rejects.toThrow("Cannot write");
  expect(readFileSync(path, "utf8")).toBe("old");
  expect(filesIn(join(path, ".."))).toEqual(["rows.jsonl"]);
});

test("a key in a row does not reach the file", async () => {
  const path = fileWith("");
  await writeRows(path, [asks(`My key is ${API_KEY}`)]);
  expect((await readRows(path))[0].messages[0].content).toBe("My key is [redacted]");
});

test("the schema takes Python's nulls, and fills in what is left out", () => {
  const message = { role: "assistant", content: null, name: null, tool_calls: null, weight: null };
  const row = { messages: [message], tools: null, evaluation_result: null, eval_metadata: null, pid: null };
  expect(EvaluationRow.parse(row)).toEqual({ ...row, input_metadata: { completion_params: {} } });
  expect(EvaluationRow.parse({ messages: [{ role: "user" }] }).messages[0].content).toBe("");
  expect(EvaluationRow.safeParse(asks([{ type: "input_file" }])).success).toBe(false);
});
