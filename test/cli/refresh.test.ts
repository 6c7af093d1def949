import { join } from "node:path";
import { expect, test } from "vitest";
import { markAccepted } from "../support/accepted.ts";
import { respool } from "../support/cli.ts";
import { API_KEY, installed, project, upstream } from "../support/setting.ts";
import { readRecordings } from "../support/state.ts";
import { sendError } from "../support/upstream.ts";
import { runVitest, SEVERAL_RUNS_MS } from "../support/vitest-project.ts";

const ASKS = 'new OpenAI().responses.create({ model: "gpt-5", input: "first" })';
const marksIn = (cwd) => readRecordings(join(cwd, "recordings")).filter(({ accepted }) => accepted);

test("--refresh with no key fails, although the app swallows the error, and with a key it passes", async () => {
  const cwd = project({ "app.js": `import OpenAI from "openai"; await ${ASKS}.catch(() => {});` });
  const { url } = await upstream(({ headers, response }) =>
    headers.authorization === `Bearer ${API_KEY}` ? "Hello" : sendError(response, 401),
  );
  const run = (OPENAI_API_KEY, ...flags) =>
    respool(["run", "--upstream", url, ...flags, "--", process.execPath, "app.js"], {
      cwd,
      env: { OPENAI_API_KEY },
    });
  await run(API_KEY);
  markAccepted(join(cwd, "recordings"), "first");
  const keyless = await run(undefined, "--refresh", "accepted");
  expect(keyless).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("needs a key: set OPENAI_API_KEY"),
  });
  expect(marksIn(cwd)).toHaveLength(1);
  expect((await run(API_KEY, "--refresh", "accepted")).code).toBe(0);
  expect(marksIn(cwd)).toEqual([]);
});

test("Vitest's summary counts accepted answers, and RESPOOL_REFRESH records them anew", {
  timeout: SEVERAL_RUNS_MS,
}, async () => {
  const cwd = installed(
    project({
      "vitest.config.ts":
        'import { respool } from "respool/vitest-plugin"; export default { plugins: [respool()] };',
      "a.test.ts": `import OpenAI from "openai"; import { test } from "vitest"; test("asks", () => ${ASKS});`,
    }),
  );
  const live = await upstream();
  await runVitest(cwd, { upstream: live });
  markAccepted(join(cwd, "recordings"), "first");
  expect((await runVitest(cwd, {})).output).toContain("1 replayed (1 accepted earlier)");
  const { code, output } = await runVitest(cwd, { upstream: live, env: { RESPOOL_REFRESH: "accepted" } });
  expect(code, output).toBe(0);
  expect(marksIn(cwd)).toEqual([]);
});
