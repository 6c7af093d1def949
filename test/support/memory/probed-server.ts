import { spawn } from "node:child_process";
import { once } from "node:events";

/** Starts a server in a process of its own, on loopback. `usage()` gives its CPU time, memory and open handles. */
export async function startProbed(args, options) {
  const probe = new URL("probe.js", import.meta.url).href;
  const child = spawn(process.execPath, ["--import", probe, ...args], {
    stdio: ["ignore", "ignore", "ignore", "ipc"],
    ...options,
  });
  const exited = once(child, "exit");
  const died = exited.then(([code]) => Promise.reject(new Error(`${args.join(" ")} exited with ${code}`)));
  died.catch(() => {});
  const next = async () => (await Promise.race([once(child, "message"), died]))[0];
  const { port } = await next();
  return {
    port,
    url: `http://127.0.0.1:${port}/v1`,
    /** Only with a pipe in `stdio`. */
    stdout: child.stdout,
    /** `collect` needs `--expose-gc` in `args`. */
    usage({ collect = false } = {}) {
      child.send({ collect });
      return next();
    },
    async kill() {
      child.kill("SIGKILL");
      await exited;
    },
  };
}
