import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { agent, asking, callTool, inTurn, record } from "../support/cycle.ts";
import { calls } from "../support/replies.ts";
import { everythingIn, repository } from "../support/setting.ts";

const EMAIL = "ann.lee@example.com";
const CUSTOMER = { name: "Ann", email: EMAIL, age: 41 };
const cleaning = (clean) => ({
  find: { sanitize: (recording) => ({ ...recording, output: clean(recording.output) }) },
});
const inReplies = (pattern, replacement) => async (recording) => {
  if (recording.response)
    recording.response.body = recording.response.body.map((line) => line.replace(pattern, replacement));
  return recording;
};

const BLANKINGS = {
  replaces: (customer) => ({ ...customer, email: "[email]" }),
  empties: (customer) => ({ ...customer, email: "", age: 0 }),
  nulls: (customer) => ({ ...customer, email: null }),
  removes: ({ name }) => ({ name }),
};
const PRINTS = {
  "as JSON": JSON.stringify,
  "inside its own indented JSON": (result) => JSON.stringify({ ok: true, result }, null, 2),
  "spread among its own fields": (result) => JSON.stringify({ source: "crm", ...result }),
  "inside a sentence": (result) => `Found ${JSON.stringify(result)}.`,
};

test.for(Object.keys(BLANKINGS).flatMap((blanking) => Object.keys(PRINTS).map((print) => [blanking, print])))(
  "a tool's sanitize %s an address that the app sends on %s: no file holds it, and replay hits",
  async ([blanking, print]) => {
    const tools = { find: () => CUSTOMER, mail: ({ to }) => ({ sent: to }) };
    const app = agent("Mail customer 7", tools, { print: PRINTS[print], stream: true });
    const script = inTurn(
      calls("find", { id: 7 }),
      calls("mail", { to: EMAIL, age: 41 }),
      `Wrote to ${EMAIL}.`,
    );
    const { dir, live, requests, replay } = await record(app, {
      script,
      tools: cleaning(BLANKINGS[blanking]),
    });

    expect(live).toEqual({ text: `Wrote to ${EMAIL}.`, results: [CUSTOMER, { sent: EMAIL }] });
    expect(requests[1].body.input.at(-1).output).toContain(EMAIL);
    expect(everythingIn(dir)).not.toMatch(/ann.lee|example/);
    expect((await replay()).results[0]).toEqual(BLANKINGS[blanking](CUSTOMER));
  },
);

test.for([
  ["a template", () => CUSTOMER, BLANKINGS.replaces, ({ name, email }) => `${name} <${email}>`],
  ["part of a text", () => `Ann (${EMAIL}), 41`, (text) => text.replace(EMAIL, "x"), String],
  ["a short text", () => "Ann", () => "X", String],
  ["a number", () => 41, () => 0, String],
  ["a long number in a template", () => ({ pay: 85_000 }), () => ({ pay: 0 }), ({ pay }) => `Pay: ${pay}`],
  ["a shortened list", () => [1, 2, 3], (list) => list.slice(0, 1), JSON.stringify],
  [
    "a field named like the API's own",
    () => ({ status: "completed", type: "message" }),
    () => ({}),
    JSON.stringify,
  ],
])("replay hits after a tool's sanitize changed %s", async ([, find, clean, print]) => {
  const script = inTurn(calls("find"), "Done");
  const { replay } = await record(agent("Go", { find }, { print }), { script, tools: cleaning(clean) });
  expect(await replay()).toEqual({ text: "Done", results: [clean(find())] });
});

test("replay hits when the prompt and earlier calls already held the sanitized value", async () => {
  const app = agent(`Mail ${EMAIL}`, {
    find: () => CUSTOMER,
    log: () => "logged",
    mail: ({ to }) => `Sent to ${to}`,
  });
  const script = inTurn(
    [calls("find", { email: EMAIL }), calls("log", { email: EMAIL })],
    calls("mail", { to: EMAIL }),
    "Done",
  );
  const { replay } = await record(app, { script, tools: cleaning(BLANKINGS.replaces) });
  expect((await replay()).results.slice(1)).toEqual(["logged", "Sent to [email]"]);
});

test("replay hits when the app hands a sanitized result to another tool, or repeats a call", async () => {
  const app = async (proxy) => {
    const find = () => callTool(proxy, "find", { email: EMAIL }, () => CUSTOMER);
    await find();
    return callTool(proxy, "greet", { customer: await find() }, ({ customer }) => `Hi ${customer.name}`);
  };
  const { replay } = await record(app, { tools: cleaning(BLANKINGS.removes) });
  expect(await replay()).toBe("Hi Ann");
});

test("a value sanitized later does not change how the history was keyed", async () => {
  const results = [{ email: EMAIL }, { city: "Lisbon" }];
  const find = ({ n }) => results[n];
  const app = agent("Go", { find }, { print: ({ email, city }) => (email ? `${email} in Lisbon` : city) });
  const script = inTurn(calls("find", { n: 0 }), calls("find", { n: 1 }), "Done");
  const clean = ({ email }) => (email ? { email: "[email]" } : { city: "[city]" });
  const { replay } = await record(app, { script, tools: cleaning(clean) });
  expect((await replay()).text).toBe("Done");
});

test.for([false, true])(
  "the proxy's sanitize changes only a reply (stream: %s), and the app's echo of it still hits",
  async (stream) => {
    const app = agent("Who?", { mail: ({ to }) => `Sent to ${to}` }, { stream });
    const script = inTurn([`It is ${EMAIL}.`, calls("mail", { to: EMAIL })], `Told ${EMAIL}`);
    const { dir, live, replay } = await record(app, {
      script,
      sanitize: inReplies(/[\w.]+@[\w.]+\w/g, "[email]"),
    });

    expect(live.text).toBe(`Told ${EMAIL}`);
    expect(everythingIn(dir)).not.toMatch(/ann.lee|example/);
    expect(await replay()).toEqual({ text: "Told [email]", results: ["Sent to [email]"] });
  },
);

test("a sanitized id still chains, in a body and in a path", async () => {
  const app = async (proxy) => {
    const { id } = await proxy.openai.responses.create({ model: "gpt-5", input: "One" });
    const { headers } = await proxy.post({}, { path: `/responses/${id}/cancel` });
    return [id, headers.get("x-respool"), await asking("Two", { previous_response_id: id })(proxy)];
  };
  const { replay } = await record(app, { sanitize: inReplies(/resp_\w+/g, "resp_x") });
  expect(await replay()).toEqual(["resp_x", "replayed", "Answer 3"]);
});

test("the proxy's sanitize sees requests without a response, and tools as TOOL requests", async () => {
  const seen = new Set();
  const sanitize = (recording) => {
    seen.add(`${recording.request.method} ${recording.request.path} ${"response" in recording}`);
    return JSON.parse(JSON.stringify(recording).replaceAll(EMAIL, "[email]"));
  };
  const app = agent(`Find ${EMAIL}`, { find: () => CUSTOMER });
  const script = inTurn(calls("find", { email: EMAIL }), "Done");
  const { dir, requests, replay } = await record(app, { script, sanitize });

  expect([...seen].sort()).toEqual([
    "POST /v1/responses false",
    "POST /v1/responses true",
    "TOOL find false",
    "TOOL find true",
  ]);
  expect(requests[0].body.input[0].content).toContain(EMAIL);
  expect(everythingIn(dir)).not.toMatch(/ann.lee/);
  expect((await replay()).results).toEqual([BLANKINGS.replaces(CUSTOMER)]);
});

test.for([false, true])(
  "the docs' recipe blanks an address that follows an escape (stream: %s)",
  async (stream) => {
    const docs = readFileSync(join(repository, "docs/guides/keep-secrets-out.md"), "utf8");
    const address = new RegExp(/^const address = \/(.*)\/gi;$/m.exec(docs)[1], "gi");
    const sanitize = (recording) =>
      JSON.parse(JSON.stringify(recording).replace(address, "someone@example.com"));
    const app = agent("Contacts:\nada@corp.test\tbo@corp.test\u0001cy@corp.test", {}, { stream });
    const { dir, replay } = await record(app, { sanitize, script: ({ body }) => body.input[0].content });

    expect(everythingIn(dir)).not.toContain("corp.test");
    expect((await replay()).text).toBe(
      "Contacts:\nsomeone@example.com\tsomeone@example.com\u0001someone@example.com",
    );
  },
);
