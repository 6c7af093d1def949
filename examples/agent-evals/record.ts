// Records the example afresh against the tests' scripted upstream.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { startUpstream } from "../../test/support/upstream.ts";
import { scriptedModel } from "./scripted-model.ts";

const upstream = await startUpstream(scriptedModel);
rmSync("recordings/agent-evals", { recursive: true, force: true });
const env = {
  ...process.env,
  OPENAI_API_KEY: "scripted",
  RESPOOL_MODE: "auto",
  RESPOOL_UPSTREAM: upstream.url,
  RESPOOL_NOTE: "Recorded against a scripted upstream, not OpenAI.",
};
const command = [
  "node_modules/vitest/vitest.mjs",
  "run",
  "--config",
  "examples/agent-evals/vitest.config.ts",
];
[process.exitCode] = await once(spawn(process.execPath, command, { env, stdio: "inherit" }), "exit");
await upstream.close();
