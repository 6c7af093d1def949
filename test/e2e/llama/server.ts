import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";

export const MODEL = "tiny";

/** Makes the model in `dir`, and serves it on a free port. `environment` is a folder with llama.cpp and gguf. */
export async function startLlama(environment, dir) {
  const file = join(dir, "tiny.gguf");
  execFileSync(join(environment, "bin/python"), [join(import.meta.dirname, "make-model.py"), file]);
  const server = spawn(
    join(environment, "bin/llama-server"),
    [
      ...["--offline", "--no-webui", "--host", "127.0.0.1", "--port", "0"],
      ...["--model", file, "--alias", MODEL, "--temp", "0", "--threads", "1", "--parallel", "1"],
      ...["--embeddings", "--pooling", "mean"],
    ],
    { stdio: ["ignore", "ignore", "pipe"] },
  );
  const ended = once(server, "close");
  const log = [];
  const origin = await new Promise((resolve, reject) => {
    createInterface(server.stderr).on("line", (line) => {
      log.push(line);
      const [, address] = /server is listening on (\S+)/.exec(line) ?? [];
      if (address) resolve(address);
    });
    ended.then(() => reject(new Error(`llama-server ended:\n${log.join("\n")}`)), reject);
  });
  return {
    url: `${origin}/v1`,
    async stop() {
      server.kill();
      await ended;
    },
  };
}
