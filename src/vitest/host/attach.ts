import type { TestProject, Vitest } from "vitest/node";
import type { SettingsOptions } from "../../config/settings.js";
import { hasProxy, ProjectProxy } from "./project-proxy.js";
import { RunReporter } from "./reporter.js";

function reporterOf(vitest: Vitest): RunReporter {
  const known = vitest.config.reporters.find((reporter) => reporter instanceof RunReporter);
  if (known) return known;
  const reporter = new RunReporter(vitest);
  vitest.config.reporters.push(reporter);
  // Once vitest has built its reporters, it no longer looks at the config.
  (vitest as { reporters?: unknown[] }).reporters?.push(reporter);
  return reporter;
}

export async function attach(
  project: TestProject,
  home: TestProject,
  options: SettingsOptions,
): Promise<void> {
  const { vitest } = project;
  if (hasProxy(project) || vitest.config.mergeReports) return;
  const reporter = reporterOf(vitest);
  if (project.config.browser.enabled)
    return reporter.say(`Project "${project.name}" runs in a browser, so its requests are not recorded.`);
  const proxy = await ProjectProxy.start(project, home, options, (line) => reporter.say(line));
  vitest.onClose(async () => void (await proxy.server.close({})));
  reporter.watch(proxy);
}
