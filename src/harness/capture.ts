import { randomUUID } from "node:crypto";
import { announcedRun, healthOf } from "../client/current-run.js";
import { callProxy } from "../client/proxy.js";
import { unshownProblems } from "../client/test-run.js";
import { appEnvironment, type ProxyLink } from "../config/app-environment.js";
import { callerVariables } from "../core/http/interception.js";
import { isOffline, type Mode } from "../core/modes.js";
import type { Session } from "../core/turn.js";
import type { RunOptions } from "../runs/options.js";
import type { RunReport } from "../runs/report/journal.js";
import { sessionOf } from "../transcript/session.js";
import { isOwnProxy, type Lease, leaseEnvironment, leaseProxy } from "./own-proxy.js";

/** The traffic of one harness run, apart from everything else that goes through the proxy. */
export interface Capture {
  scope: { proxy: string; runId: string; tag: string };
  /** What leads an app's calls into the capture, with no header needed. */
  env: Record<string, string> & { OPENAI_BASE_URL: string };
  /** Nothing outside the harness points clients at the proxy. */
  hasOwnProxy: boolean;
  /** `problems` are the misses that nobody else will report. */
  end(passed: boolean): Promise<{ session: Session; problems: string[] }>;
}

/** Gives the app a tag of its own in the run. `report` says what the run held at the capture's end. */
function captureIn(
  { proxy, id: runId }: { proxy: string; id: string },
  link: Omit<ProxyLink, "url">,
  offline: boolean,
  report: (passed: boolean) => Promise<RunReport>,
): Omit<Capture, "hasOwnProxy"> {
  const tag = randomUUID();
  const url = `${proxy}/r/${runId}/c/${tag}/v1`;
  const env = appEnvironment({ ...link, url }, offline);
  return {
    scope: { proxy, runId, tag },
    env: { ...env, ...callerVariables({ ...process.env, ...env }, { runId, tag }), OPENAI_BASE_URL: url },
    async end(passed) {
      const { session, entries = [], problems } = await report(passed);
      const own = entries.filter((entry) => entry.tag === tag);
      return { session: sessionOf(session, own), problems: unshownProblems(problems, []) };
    },
  };
}

const linkTo = async (proxy: string): Promise<Omit<ProxyLink, "url">> => ({
  providers: (await healthOf(proxy))?.providers ?? [],
});

/** `inProcess` says that the app is a function, which reads this process's environment. */
export async function startCapture(runOptions: () => RunOptions, inProcess: boolean): Promise<Capture> {
  const { root: announced = "", testRun } = announcedRun() ?? {};
  // Under the vitest plugin the test has a run, and the plugin has prepared the environment and reports misses.
  if (testRun) {
    const { proxy, id } = testRun;
    const report = async () => ({ ...(await callProxy<RunReport>(proxy, `runs/${id}`)), problems: [] });
    return { ...captureIn(testRun, await linkTo(proxy), false, report), hasOwnProxy: false };
  }

  let ownProxy: Lease<ProxyLink> | undefined;
  let environment: Lease<void> | undefined;
  const release = async (): Promise<void> => {
    await environment?.release();
    await ownProxy?.release();
  };
  try {
    const options = { ...runOptions(), capture: true };
    if (!announced || isOwnProxy(announced)) ownProxy = await leaseProxy();
    const proxy = ownProxy?.value.url.replace(/\/v1$/, "") ?? announced;
    const link = ownProxy?.value ?? (await linkTo(proxy));
    const { id, mode } = await callProxy<{ id: string; mode: Mode }>(proxy, "runs", options);
    if (ownProxy && inProcess) environment = await leaseEnvironment(ownProxy.value, isOffline(mode));
    const finish = (passed: boolean) =>
      callProxy<RunReport>(proxy, `runs/${id}/finish`, { passed }).finally(release);
    return {
      ...captureIn({ proxy, id }, link, isOffline(mode), finish),
      hasOwnProxy: ownProxy !== undefined,
    };
  } catch (error) {
    await release();
    throw error;
  }
}
