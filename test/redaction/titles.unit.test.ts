import { expect, test } from "vitest";
import { asking, record } from "../support/cycle.ts";
import { everythingIn } from "../support/setting.ts";

test.each(["logs in with password Winter2025x9", "logs in as 'ann', password: 'Winter2025x9'"])(
  "the title `%s` puts no password into a folder's name",
  async (title) => {
    const { dir, live, replay } = await record(asking("Hello"), { session: `login.test.ts/${title}` });
    expect(everythingIn(dir)).not.toMatch(/Winter2025x9/i);
    expect(await replay()).toBe(live);
  },
);

test("a title about passwords keeps its words", async () => {
  const { dir } = await record(asking("Hello"), { session: "password/password reset-flow needs 2 steps" });
  expect(everythingIn(dir)).not.toContain("redacted");
});
