import { join } from "node:path";
import { expect, test } from "vitest";
import { startNode } from "../support/cli.ts";
import { calls } from "../support/replies.ts";
import { API_KEY, installed, project, repository, upstream } from "../support/setting.ts";

const APP = `
import OpenAI from "openai";
export async function answer(question) {
  const openai = new OpenAI();
  const { id, output: [call] } = await openai.responses.create({ model: "gpt-5", input: question });
  const input = [{ type: "function_call_output", call_id: call.call_id, output: "shipped" }];
  await openai.responses.create({ model: "gpt-5", previous_response_id: id, input });
}`;

const script = ({ body }) =>
  body.previous_response_id ? "It has shipped." : calls("lookup_order", { id: 41 });
const envFor = async () => ({
  RESPOOL_UPSTREAM: (await upstream(script)).url,
  OPENAI_API_KEY: API_KEY,
  NO_COLOR: "1",
});

test("under the plugin, vitest-evals judges our runs and its reporter prints them", async () => {
  const cwd = installed(
    project({
      "app.js": APP,
      "vitest.config.js": `import { respool } from "respool/vitest-plugin";
      export default { plugins: [respool()], test: { reporters: ["vitest-evals/reporter"] } };`,
      "order.test.js": `import { describeEval, ToolCallJudge } from "vitest-evals";
      import { expect } from "vitest";
      import { appHarness, recordedHarness } from "respool/harness";
      import { answer } from "./app.js";
      const judges = [ToolCallJudge({ expectedTools: ["lookup_order"] })];
      for (const [name, harness, input] of [["live", appHarness({ run: answer }), "Order 41?"], ["stored", recordedHarness(), "order.test.js/live/answers"]])
        describeEval(name, { harness, judges }, (it) => {
          it("answers", async ({ run }) => expect((await run(input)).output).toBe("It has shipped."));
        });`,
    }),
  );
  const env = { ...(await envFor()), VITEST_EVALS_REPORT_LEVEL: "info" };
  const { code, stdout, stderr } = await startNode(
    [join(repository, "node_modules/vitest/vitest.mjs"), "run"],
    { cwd, env },
  ).done;
  expect(code, stdout + stderr).toBe(0);
  expect(stdout.match(/\[\d+ tok \| 1 tool\]/g)).toHaveLength(2);
  expect(stdout.match(/tool +lookup_order\n.*id=41\n.*shipped.*\n.*final +"It has shipped."/g)).toHaveLength(
    2,
  );
});

test("a plain script loads respool/harness without vitest or vitest-evals, and exits by itself", async () => {
  const cwd = installed(
    project({
      "app.js": APP,
      "refuse.js": `export const resolve = (name, context, next) => /^@?vitest/.test(name) ? Promise.reject(new Error(name)) : next(name, context);`,
      "main.js": `(await import("node:module")).register("./refuse.js", import.meta.url);
      const [{ appHarness }, { answer }] = await Promise.all([import("respool/harness"), import("./app.js")]);
      console.log((await appHarness({ run: answer }).run("Order 41?")).output);`,
    }),
  );
  expect(await startNode(["main.js"], { cwd, env: await envFor() }).done).toMatchObject({
    code: 0,
    stdout: "It has shipped.\n",
  });
});
