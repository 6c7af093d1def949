import { type ChildProcess, type SpawnOptions, spawnSync } from "node:child_process";
import spawn from "cross-spawn";

/**
 * As `spawn`, and on Windows it also finds a `.cmd` such as npx. That runs under cmd.exe, which passes no
 * signal on, so there `kill` ends the child and all that it started.
 */
export function startProcess(
  program: string,
  args: string[],
  options: SpawnOptions,
  platform = process.platform,
): ChildProcess {
  const child = spawn(program, args, options);
  if (platform !== "win32") return child;
  const killAlone = child.kill.bind(child);
  child.kill = () => {
    // The id of a process that has ended may be another's by now.
    if (!child.pid || child.exitCode !== null || child.signalCode !== null) return false;
    const { status } = spawnSync("taskkill", ["/pid", String(child.pid), "/t", "/f"], {
      stdio: "ignore",
      windowsHide: true,
    });
    return status === 0 || killAlone();
  };
  return child;
}
