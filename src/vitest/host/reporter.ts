import type { Reporter, TestModule, TestRunEndReason, Vitest } from "vitest/node";
import { isOffline, marksLeftovers } from "../../core/modes.js";
import { printable } from "../../core/printable.js";
import { shellCommand } from "../../core/system/shell.js";
import { type Counts, describeCounts, exchangeCount, noCounts } from "../../runs/report/journal.js";
import type { Remedies } from "../../runs/report/misses.js";
import { MissGroups } from "../../runs/report/misses.js";
import { describeLeftovers, type Leftover } from "../../upkeep/prune/leftovers.js";
import { reviewSessions, type SuiteReport } from "../../upkeep/prune/test-sessions.js";
import type { FileMeta } from "../handover.js";
import { locatingFlags, updateCommand } from "../update-command.js";
import type { ProjectProxy } from "./project-proxy.js";

/** Reporters known to print whole errors. That of vitest-evals prints the first line, without a miss's diff. */
const PRINT_WHOLE_ERRORS = new Set(["default", "verbose", "dot", "tree", "agent", "minimal"]);

function suiteReport(
  { project, home, prefix }: ProjectProxy,
  modules: readonly TestModule[],
  passed: boolean,
): SuiteReport {
  const files = modules.flatMap((module) => {
    const report = (module.meta() as FileMeta)["respool:report"];
    return report && module.project === project ? [{ path: module.moduleId, report }] : [];
  });
  const config = home.vite.config.configFile ?? home.vitest.vite.config.configFile;
  return { files, config, project: prefix, passed };
}

function remedies(proxies: ProjectProxy[]): { obsolete: string; orphan: string } {
  const update = updateCommand(locatingFlags());
  // Windows PowerShell has no `&&`.
  const then = process.platform === "win32" ? ", then" : " &&";
  const prunes = new Set(proxies.map(({ server }) => server.engine.hints.prune));
  // `respool prune` knows only what a run has marked on disk.
  const isMarked = proxies.every(({ mode }) => marksLeftovers(mode));
  return { obsolete: update, orphan: [...(isMarked ? [] : [update]), ...prunes].join(`${then} `) };
}

function missRemedies({ mode, modeIsChosen, server }: ProjectProxy): Remedies {
  const flags = locatingFlags();
  const rerun = shellCommand(["npx", "vitest", "run", ...flags]);
  const unpin =
    modeIsChosen && isOffline(mode) ? `remove the ${mode} mode from your config or environment, and ` : "";
  return {
    record:
      server.engine.holdsChanges && !isOffline(mode) ? "press u." : `${unpin}run: ${updateCommand(flags)}`,
    accept:
      process.platform === "win32"
        ? `set RESPOOL_MODE to accept, and run: ${rerun}`
        : `run: RESPOOL_MODE=accept ${rerun}`,
    noun: "test",
  };
}

/** Starts and ends each vitest run for the proxies, and prints its summary. */
export class RunReporter implements Reporter {
  readonly #proxies: ProjectProxy[] = [];
  readonly #problemsOutsideTests = new Set<string>();
  #reported = noCounts();

  constructor(private readonly vitest: Vitest) {}

  /** On stderr, since stdout may hold a JSON report. */
  say(text: string): void {
    this.vitest.logger.error(`respool: ${printable(text)}`);
  }

  watch(proxy: ProjectProxy): void {
    this.#proxies.push(proxy);
    proxy.server.engine.listeners.add(({ problem }) => {
      if (problem?.code === "run_finished") this.#problemsOutsideTests.add(problem.message);
    });
  }

  onTestRunStart(): void {
    for (const proxy of this.#proxies) proxy.prepareRun();
  }

  /** Prices the file's replays while the next worker starts. */
  onTestModuleEnd(): void {
    for (const { server } of this.#proxies) setImmediate(() => server.engine.journal.countSpending());
  }

  async onTestRunEnd(
    modules: readonly TestModule[],
    errors: readonly unknown[],
    reason: TestRunEndReason,
  ): Promise<void> {
    for (const { server } of this.#proxies) {
      const unfinished = await server.engine.finishAll({ passed: reason === "passed", partial: true });
      for (const { message } of unfinished.flatMap(({ problems }) => problems))
        this.#problemsOutsideTests.add(message);
    }
    const passed = reason === "passed" && errors.length === 0 && this.#problemsOutsideTests.size === 0;
    const leftovers: Leftover[][] = [];
    for (const proxy of this.#proxies) {
      leftovers.push(
        await reviewSessions(
          proxy.server.engine,
          suiteReport(proxy, modules, passed),
          marksLeftovers(proxy.mode),
          (message) => this.#problemsOutsideTests.add(message),
        ),
      );
    }

    const { reporters } = this.vitest.config;
    const wereShown = reporters.some((entry) => Array.isArray(entry) && PRINT_WHOLE_ERRORS.has(entry[0]));
    for (const proxy of this.#proxies) {
      const { journal } = proxy.server.engine;
      for (const text of journal.misses.describe(missRemedies(proxy), wereShown)) this.say(text);
      journal.misses = new MissGroups();
      for (const text of journal.forks.splice(0)) this.say(text);
    }
    const counts = this.#countsSinceLastRun();
    const modes = [...new Set(this.#proxies.map(({ mode }) => mode))].join(", ");
    if (exchangeCount(counts) > 0) this.say(`${describeCounts(counts)} (mode ${modes}).`);
    for (const text of describeLeftovers(leftovers.flat(), remedies(this.#proxies))) this.say(text);
    for (const message of this.#problemsOutsideTests) this.say(`FAIL outside any test: ${message}`);
    if (this.#problemsOutsideTests.size > 0) process.exitCode = 1;
    this.#problemsOutsideTests.clear();
  }

  #countsSinceLastRun(): Counts {
    const [total, counts] = [noCounts(), noCounts()];
    for (const name of Object.keys(total) as (keyof Counts)[]) {
      for (const { server } of this.#proxies) total[name] += server.engine.journal.counts[name];
      counts[name] = total[name] - this.#reported[name];
    }
    this.#reported = total;
    return counts;
  }
}
