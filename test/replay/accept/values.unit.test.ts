import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { asks, outcomesOf, suite, textsOf } from "./app.ts";

const echo = ({ body }) => `Noted: ${body.instructions}`;
const KINDS = {
  variables: () => randomUUID(),
  secrets: () => `sk-proj-${randomUUID().replaceAll("-", "")}Zq7Xw`,
};
const rules = { variables: { id: "uuid" } };

test.each([
  ["reordered", (user, tenant) => `Tenant ${tenant}. User ${user}.`],
  ["joined by a third", (user, tenant) => `Trace ${randomUUID()}. Tenant ${tenant}. User ${user}.`],
])("variables that are %s keep their places in the answer", async (_, edited) => {
  const { run } = await suite(echo, rules);
  await run("auto", asks({ instructions: `User ${randomUUID()}. Tenant ${randomUUID()}.` }));
  for (const mode of ["accept", "strict"]) {
    const [user, tenant] = [randomUUID(), randomUUID()];
    const [text] = textsOf(await run(mode, asks({ instructions: edited(user, tenant) })));
    expect(text).toContain(`Noted: User ${user}. Tenant ${tenant}.`);
  }
});

test("secrets that are reordered keep their places in the answer", async () => {
  const { run } = await suite(echo);
  const [mail, shop] = [KINDS.secrets(), KINDS.secrets()];
  await run("auto", asks({ instructions: `Mail ${mail}\nShop ${shop}` }));
  for (const mode of ["accept", "strict"]) {
    const [text] = textsOf(await run(mode, asks({ instructions: `Shop ${shop}\nMail ${mail}` })));
    expect(text).toContain(`Noted: Mail ${mail}\\nShop ${shop}`);
  }
});

test("equal values are paired, however the text around them changes", async () => {
  const { run } = await suite(echo, rules);
  const [user, tenant] = [randomUUID(), randomUUID()];
  await run("auto", asks({ instructions: `User ${user} of ${tenant}` }));
  const [text] = textsOf(await run("accept", asks({ instructions: `In ${tenant}, serve ${user}` })));
  expect(text).toContain(`Noted: User ${user} of ${tenant}`);
});

test.each(Object.entries(KINDS))("%s with no sure counterpart are refused", async (_, fresh) => {
  for (const [before, after] of [
    ["User %.", "Tenant %."],
    ["From % to %.", "To % from %."],
    ["User\nid: %\nTenant\nid: %", "Owner\nid: %\nGuest\nid: %"],
    ["User %.", "Be brief."],
  ]) {
    const { run, files } = await suite(echo, rules);
    await run("auto", asks({ instructions: before.replace(/%/g, fresh) }));
    const recorded = files();
    const { problems } = await run("accept", asks({ instructions: after.replace(/%/g, fresh) }));
    expect(problems[0].message).toContain("nothing shows which of today's takes its place");
    expect(files()).toEqual(recorded);
  }
});

test("a value that the answer does not hold needs no counterpart", async () => {
  const { run } = await suite(undefined, rules);
  await run("auto", asks({ instructions: `User ${randomUUID()}.` }));
  const app = () => asks({ instructions: `Tenant ${randomUUID()}.` });
  expect(outcomesOf(await run("accept", app()))).toEqual(["accepted"]);
  expect(outcomesOf(await run("strict", app()))).toEqual(["replayed"]);
});
