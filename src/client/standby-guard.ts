import type { standbyGuard } from "../config/app-environment.js";
import { INTERCEPTOR_VARIABLE } from "../core/http/interception.js";
import { callProxy } from "./proxy.js";

/** Turns the guard on for an offline test in a suite that is not. It stays on, and lets the live tests through. */
export async function guardThisProcess(proxy: string): Promise<void> {
  if (process.env[INTERCEPTOR_VARIABLE]) return;
  const { variables, preloads } = await callProxy<ReturnType<typeof standbyGuard>>(proxy, "guard");
  for (const module of preloads) await import(module);
  Object.assign(process.env, variables);
}
