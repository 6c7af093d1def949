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
  [
    `${line("a")}\n${line("b").replace("user", "usr")}`,
    /Line 2 of .*messages\[0\].role: expected one of system/,
  ],
  [`${line("a")}\nnull`, /Line 2 of .* is not an EvaluationRow/],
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

test("a file with no rows is named", async () => {
  await expect(readRows(fileWith("\n"))).rejects.toThrow(/rows.jsonl holds no rows/);
});

test("Python's rows may have an effort for reasoning, and an object for a model", async () => {
  const model = { model: "kimi", provider: "fireworks" };
  const [row] = await readRows(
    fileWith(JSON.stringify({ input_metadata: { completion_params: { model, reasoning: "high" } } })),
  );
  expect(row.input_metadata.completion_params).toEqual({
    model: "kimi",
    model_details: model,
    reasoning: { effort: "high" },
  });
});

test("what Python refuses is not written: a metric's null data, and a status with no message", async () => {
  const path = fileWith("");
  const metrics = { exact: { score: 1, reason: "Same", data: null } };
  await writeRows(path, [{ rollout_status: { code: 100 }, evaluation_result: { score: 1, metrics } }]);
  const written = JSON.parse(readFileSync(path, "utf8"));
  expect(written.rollout_status).toEqual({ code: 100, message: "" });
  expect(written.evaluation_result.metrics).toEqual({ exact: { score: 1, reason: "Same" } });
});
