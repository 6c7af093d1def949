// Records the example afresh against the tests' scripted upstream.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { startUpstream } from "../../test/support/upstream.ts";
import { scriptedModel } from "./scripted-model.ts";

const upstream = await startUpstream(scriptedModel);
rmSync("recordings/test_support_desk.py", { recursive: true, force: true });
const env = {
  ...process.env,
  OPENAI_API_KEY: "scripted",
  OPENAI_AGENTS_DISABLE_TRACING: "1",
  RESPOOL_NOTE: "Recorded against a scripted upstream, not OpenAI.",
};
const command = ["run", "--mode", "auto", "--upstream", upstream.url, "--", "pytest", "examples/pytest"];
const child = spawn(process.execPath, ["dist/cli/main.js", ...command], { env, stdio: "inherit" });
[process.exitCode] = await once(child, "exit");
await upstream.close();
