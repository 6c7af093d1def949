import { expect, test } from "vitest";
import { respool } from "../support/cli.ts";
import { project } from "../support/setting.ts";

test("a CommonJS app starts as it does without the preloads", async () => {
  const cwd = project({
    "package.json": '{ "dependencies": { "ollama": "1", "@ai-sdk/amazon-bedrock": "1" } }',
    "register.cjs": 'require.extensions[".jsx"] = require.extensions[".js"];',
    "app.jsx": `
      Promise.resolve().then(() => console.log("promise"));
      process.nextTick(() => console.log("tick"));
      console.log(/ollama.*bedrock.*intercept/.test(process.env.NODE_OPTIONS));`,
  });
  const command = [process.execPath, "--require", "./register.cjs", "app.jsx"];
  expect(await respool(["run", "--mode", "strict", "--", ...command], { cwd })).toMatchObject({
    code: 0,
    stdout: "true\ntick\npromise\n",
  });
});
