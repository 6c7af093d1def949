import { onTestFinished, vi } from "vitest";
import { proxy, upstream } from "../support/setting.ts";

export function setEnvironment(variables) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(() => vi.unstubAllEnvs());
}

/** Runs `app` as `respool run` would, and adds what it returned to the proxy's summary. */
export async function behindProxy(options, app) {
  const started = await proxy({ ...options, upstream: options.upstream ?? (await upstream()).url });
  setEnvironment({ RESPOOL_URL: started.url.replace(/\/v1$/, "") });
  const result = await app(started);
  return { result, ...(await started.close()) };
}
