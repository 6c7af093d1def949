import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { format } from "prettier";
import { expect, test } from "vitest";
import { proxy, recordingsIn, temporaryDir, upstream } from "../support/setting.ts";

const body = { model: "gpt-5", input: "Héllo\r\n\u2028👋", stream: true };

async function recorded() {
  const dir = temporaryDir();
  const live = await upstream(() => "Line one\r\nline two 👋");
  const reply = await (await (await proxy({ dir, upstream: live.url })).post(body)).text();
  const file = join(dir, recordingsIn(dir)[0]);
  return { dir, live, reply, file, text: readFileSync(file, "utf8") };
}

test.for([
  ["Prettier", (text) => format(text, { parser: "json", useTabs: true })],
  ["a CRLF checkout", (text) => text.replaceAll("\n", "\r\n")],
  ["a BOM", (text) => `\ufeff${text}`],
  ["minifying", (text) => JSON.stringify(JSON.parse(text))],
  ["blank lines", (text) => `\n${text.replaceAll("\n", "\n\n")}`],
])("a file replays the same after %s", async ([, save]) => {
  const { dir, reply, file, text } = await recorded();
  writeFileSync(file, await save(text));
  expect(await (await (await proxy({ dir })).post(body)).text()).toBe(reply);
});

test.for([
  ["merge conflict markers", (text) => `<<<<<<< HEAD\n${text}=======\n${text}>>>>>>> other\n`],
  [
    "merge conflict markers",
    (text) =>
      text.replace(/ *"model": "gpt-5",\n(?= *"input")/, "<<<<<<< HEAD\n$&=======\n$&>>>>>>> other\n"),
  ],
  ["Upgrade respool", (text) => text.replace('"respool": 2', '"respool": 3')],
  ["not valid JSON", (text) => text.slice(0, 300)],
  ["not valid JSON", () => ""],
  ["request.method", (text) => text.replace('"method": "POST"', '"method": 7')],
  ["response.status", (text) => text.replace('"status": 200', '"status": "fine"')],
  ["response.body", (text) => text.replace('"body": [', '"body": [7,')],
])("a damaged file (%s) is an error that names it, and auto leaves it alone", async ([cause, damage]) => {
  const { dir, live, file, text } = await recorded();
  writeFileSync(file, damage(text));
  const auto = await proxy({ dir, upstream: live.url });
  const { error } = await (await auto.post(body)).json();
  expect(error.message).toContain(file);
  expect(error.message).toContain(cause);
  expect([live.requests.length, readFileSync(file, "utf8")]).toEqual([1, damage(text)]);
  expect((await auto.close()).problems).toMatchObject([{ code: "damaged_file" }]);
});

test("a recording edited or deleted under a running proxy is noticed", async () => {
  const { dir, reply, file, text } = await recorded();
  const { post } = await proxy({ dir, repeat: "cycle" });
  for (let again = 0; again < 4; again++) expect(await (await post(body)).text()).toBe(reply);
  writeFileSync(file, text.replaceAll("Line one", "Edited line"));
  expect(await (await post(body)).text()).toContain("Edited line");
  rmSync(file);
  expect((await post(body)).headers.get("x-respool")).toBe("miss");
});

test("a file starts with what a reviewer wants, and holds the request as JSON", async () => {
  const { text, reply } = await recorded();
  const recording = JSON.parse(text);
  expect(Object.keys(recording).slice(0, 2)).toEqual(["respool", "summary"]);
  expect(recording.summary).toMatchObject({ answered: "Line one line two 👋", model: "gpt-5" });
  expect(recording.request.body).toEqual(body);
  expect(recording.response.body.join("")).toBe(reply);
  expect(recording.response.times).toHaveLength(recording.response.body.length);
});

test("a folder that cannot be written is a clear error that fails the run", async () => {
  const dir = temporaryDir();
  writeFileSync(join(dir, "default"), "a file where the folder belongs");
  const recording = await proxy({ dir, upstream: (await upstream()).url, mode: "record" });
  const { error } = await (await recording.post({ ...body, stream: false })).json();
  expect(error.message).toMatch(/Cannot write to .*default.*--dir/);
  expect((await recording.close()).counts.failed).toBe(1);
});
