import { messageOf, RespoolError } from "../core/errors.js";
import { callerOrigin } from "../core/origin.js";
import type { RunSettings } from "../runs/options.js";
import { currentRun } from "./current-run.js";
import { processWide, withRunScope } from "./scope.js";
import { finishRun, openRun, unshownProblems } from "./test-run.js";

export interface SessionOptions extends Partial<Omit<RunSettings, "session">> {
  /** Other tests use this name too, so none of its recordings is ever marked obsolete. */
  pool?: boolean;
  /** Also take the requests that name no session, such as those of a backend in another process. */
  claim?: boolean;
  /** Asked once `fn` has returned, for a runner in which a test can fail or be skipped without throwing. */
  passed?: () => boolean;
}

/**
 * Runs `fn` with its model calls and tools in the session `name`. It rejects on a miss, even one that `fn` caught.
 * `fn` gets the run's own base URL, to hand to another process.
 */
export async function withSession<T>(
  name: string,
  fn: (run: { url: string }) => T,
  { passed = () => true, ...settings }: SessionOptions = {},
): Promise<Awaited<T>> {
  if (typeof name !== "string" || !name || typeof fn !== "function" || typeof passed !== "function")
    throw new RespoolError(
      "bad_config",
      "Call it as withSession(name, fn, { passed?: () => boolean, ... }).",
    );
  const origin = callerOrigin(withSession);
  const proxy = await currentRun();
  if (!proxy) {
    throw new RespoolError(
      "no_proxy",
      "withSession() found no proxy, so its calls would go live. Start the tests with: npx respool run -- <your test command>",
    );
  }
  // A retry, or another test of this name, may have needed other recordings.
  const seen = processWide("sessions", () => new Map<string, "failed" | "used">());
  const key = `${proxy.root} ${name}`;
  const earlier = seen.get(key);
  const partial = earlier !== undefined;
  seen.set(key, "used");
  // A partial run with an origin says that tests share it, which a retry must not say.
  const options = { ...settings, session: name, origin: earlier === "failed" ? undefined : origin };
  const run = await openRun(proxy.root, options, "options of withSession()");
  const finish = async (hasPassed: boolean, thrown: unknown[]): Promise<void> => {
    if (!hasPassed) seen.set(key, "failed");
    const shown = thrown.map(messageOf);
    // A test that ends without a pass or a throw was skipped, or its runner has the error.
    const report = await finishRun(run, {
      passed: hasPassed,
      partial,
      skipped: !hasPassed && thrown.length === 0,
    });
    const problems = unshownProblems(report.problems, shown);
    if (problems.length === 0) return;
    // In the order of cause and effect: a miss that the app caught, the test's error, the stubs that it never reached.
    const { unusedStubs } = report;
    const causes = problems.filter((message) => !unusedStubs.includes(message));
    const messages = new Set([...causes, ...shown, ...problems]);
    const error = new RespoolError(report.problems[0]?.code ?? "miss", [...messages].join("\n\n"));
    throw thrown.length > 0 ? Object.assign(error, { cause: thrown[0] }) : error;
  };

  let result: Awaited<T>;
  let hasPassed: boolean;
  try {
    result = await withRunScope({ proxy: run.proxy, runId: run.id, weak: false }, () => fn({ url: run.url }));
    hasPassed = passed();
  } catch (error) {
    await finish(false, [error]);
    throw error;
  }
  await finish(hasPassed, []);
  return result;
}
