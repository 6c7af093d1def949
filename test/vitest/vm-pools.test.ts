// In these pools Vitest loads every module itself, in a context with globals of its own. The upstream is scripted.
import { join } from "node:path";
import { expect, test } from "vitest";
import { ALICE, bedrockStandIn, MODEL } from "../support/upstreams/bedrock.ts";
import { runVitest, sessionsIn, vitestProject } from "../support/vitest-project.ts";

const TEST_FILE = `
  import { BedrockRuntimeClient, ConverseCommand } from "@aws-sdk/client-bedrock-runtime";
  const client = new BedrockRuntimeClient(JSON.parse(process.env.APP_CLIENT ?? "{}"));
  test("greets", async () => {
    const messages = [{ role: "user", content: [{ text: "Hi" }] }];
    const { output } = await client.send(new ConverseCommand({ modelId: "${MODEL}", messages }));
    expect(output.message.content[0].text).toBe("Hello");
  });`;

test("Bedrock's client records and replays in each test's session under vmThreads", async () => {
  const api = await bedrockStandIn(() => [{ text: "Hello" }]);
  const files = { "a.test.js": TEST_FILE, "b.test.js": TEST_FILE };
  const cwd = vitestProject(files, { pool: "vmThreads", maxWorkers: 1 });
  const APP_CLIENT = JSON.stringify({ region: "eu-west-1", credentials: ALICE });
  const env = { CI: "", APP_CLIENT, AWS_ENDPOINT_URL_BEDROCK_RUNTIME: api.origin };
  expect(await runVitest(cwd, { env })).toMatchObject({ code: 0 });
  expect(Object.keys(sessionsIn(join(cwd, "recordings")))).toEqual(["a.test.js/greets", "b.test.js/greets"]);
  expect(await runVitest(cwd)).toMatchObject({ code: 0 });
  expect(api.callers).toEqual(Array(2).fill("ALICE in eu-west-1"));
});
