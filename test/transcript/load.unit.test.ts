import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Agent, OpenAIProvider, Runner, tool } from "@openai/agents";
import { expect, test } from "vitest";
import { z } from "zod";
import { loadSession } from "../../src/index.ts";
import { outline } from "../support/entries.ts";
import { calls } from "../support/replies.ts";
import { filesIn, proxy, recordingsIn, temporaryDir, upstream } from "../support/setting.ts";

async function record(dir, session, inputs, outcome) {
  const { url } = await upstream(({ body }) => `Re: ${body.input}`);
  const { post, close } = await proxy({ dir, session, upstream: url });
  for (const input of inputs) await (await post({ model: "gpt-5", input })).text();
  await close(outcome);
}

const questions = (session) => session.conversations.map(({ items }) => items[0].text);

test("obsolete recordings do not count, and files that session.json does not list do", async () => {
  const dir = temporaryDir();
  await record(dir, "shop", ["Old", "Kept"]);
  await record(dir, "shop", ["New", "Kept"]);
  await record(dir, "shop", ["Unlisted"], { passed: false });
  const session = await loadSession("shop", { dir });
  expect(questions(session)).toEqual(["New", "Kept", "Unlisted"]);
  expect(session.obsolete).toEqual([expect.stringMatching(/^old\./)]);
  expect(session.entries).toHaveLength(3);
});

test("files saved again with a BOM, CRLF and other indentation read the same", async () => {
  const dir = temporaryDir();
  await record(dir, "Shop: två", ["Hi"]);
  const before = loadSession("Shop: två", { dir });
  for (const file of filesIn(dir)
    .filter((name) => name.endsWith(".json"))
    .map((name) => join(dir, name)))
    writeFileSync(
      file,
      `\ufeff${JSON.stringify(JSON.parse(readFileSync(file, "utf8")), null, "\t").replaceAll("\n", "\r\n")}\r\n\r\n`,
    );
  expect(loadSession("Shop: två", { dir })).toEqual(before);
  expect(questions(before)).toEqual(["Hi"]);
});

test("an unknown session is an error that lists the nearest names, and a damaged file one that names it", async () => {
  const dir = temporaryDir();
  expect(() => loadSession("refund", { dir })).toThrow(/holds no recordings/);
  for (const name of ["checkout", "refunds"]) await record(dir, name, ["Hi"]);
  expect(() => loadSession("refund", { dir })).toThrow(
    /no session "refund".*nearest names are "refunds", "checkout"/,
  );
  const [file] = recordingsIn(dir);
  writeFileSync(join(dir, file), "{");
  expect(() => loadSession("checkout", { dir })).toThrow(file);
});

test.each([true, false])(
  "an Agents run with a failing tool and a handoff is one conversation (Responses: %s)",
  async (useResponses) => {
    const dir = temporaryDir();
    const answers = [calls("lookup", { id: 1 }), calls("transfer_to_billing"), "Refunded."];
    const { url } = await upstream(({ number }) => answers[number - 1]);
    const { openai } = await proxy({ dir, session: "agent", upstream: url });
    const lookup = tool({
      name: "lookup",
      description: "",
      parameters: z.object({ id: z.number() }),
      execute: () => Promise.reject(new Error("No such order.")),
    });
    const handoffs = [new Agent({ name: "billing", instructions: "Billing." })];
    const runner = new Runner({
      modelProvider: new OpenAIProvider({ openAIClient: openai, useResponses }),
      tracingDisabled: true,
    });
    await runner.run(
      new Agent({ name: "triage", instructions: "Triage.", tools: [lookup], handoffs }),
      "Refund 1",
    );

    const { conversations } = loadSession("agent", { dir });
    expect(conversations.map((found) => outline(found).map((line) => line.split(":")[0]))).toEqual([
      ["user", "call", "result", "call", "result", "assistant"],
    ]);
    expect(conversations[0].turns.map(({ instructions }) => instructions)).toEqual([
      "Triage.",
      "Triage.",
      "Billing.",
    ]);
    expect(conversations[0].toolCalls.map(({ status }) => status)).toEqual(["error", "ok"]);
  },
);
