import type { Reporter, TestModule, TestRunEndReason, Vitest } from "vitest/node";
import { describeCounts } from "../../cli/output.js";
import { printable } from "../../core/printable.js";
import { type Counts, exchangeCount, noCounts } from "../../pipeline/journal.js";
import { tendSessions } from "./leftovers.js";
import type { ProjectProxy } from "./project-proxy.js";
import { describeLeftovers, describeMisses } from "./summary.js";

/** Others may not: that of vitest-evals prints an error's first line, which leaves out a miss's diff. */
const PRINT_WHOLE_ERRORS = new Set(["default", "verbose", "dot", "tree", "agent", "minimal"]);

/** Starts and ends each vitest run for the proxies, and prints its summary. */
export class RunReporter implements Reporter {
  readonly #proxies: ProjectProxy[] = [];
  /** The problems that no test could be failed with. */
  readonly #strays = new Set<string>();
  readonly #misses = new Set<string>();
  #reported = noCounts();

  constructor(private readonly vitest: Vitest) {}

  /** On stderr, since stdout may hold a JSON report. */
  say(text: string): void {
    this.vitest.logger.error(`respool: ${printable(text)}`);
  }

  watch(proxy: ProjectProxy): void {
    this.#proxies.push(proxy);
    proxy.server.engine.listeners.add(({ problem }) => {
      if (problem?.code === "run_finished") this.#strays.add(problem.message);
      if (problem?.code === "miss") this.#misses.add(problem.message);
    });
  }

  onTestRunStart(): void {
    for (const proxy of this.#proxies) proxy.prepareRun();
  }

  async onTestRunEnd(
    modules: readonly TestModule[],
    errors: readonly unknown[],
    reason: TestRunEndReason,
  ): Promise<void> {
    for (const { server } of this.#proxies) {
      const unfinished = await server.engine.finishAll({});
      for (const { message } of unfinished.flatMap(({ problems }) => problems)) this.#strays.add(message);
    }
    const passed = reason === "passed" && errors.length === 0 && this.#strays.size === 0;
    const leftovers = this.#proxies.flatMap((proxy) =>
      tendSessions(
        proxy,
        modules.filter(({ project }) => project === proxy.project),
        passed,
        (message) => this.#strays.add(message),
      ),
    );

    for (const text of describeMisses(this.#takeUnshownMisses())) this.say(text);
    const counts = this.#countsSinceLastRun();
    const modes = [...new Set(this.#proxies.map(({ mode }) => mode))].join(", ");
    if (exchangeCount(counts) > 0) this.say(`${describeCounts(counts)} (mode ${modes}).`);
    for (const text of describeLeftovers(leftovers, modes.includes("strict"))) this.say(text);
    for (const message of this.#strays) this.say(`FAIL outside any test: ${message}`);
    if (this.#strays.size > 0) process.exitCode = 1;
    this.#strays.clear();
  }

  #takeUnshownMisses(): string[] {
    const misses = [...this.#misses].filter((message) => !this.#strays.has(message));
    this.#misses.clear();
    const { reporters } = this.vitest.config;
    return reporters.some((entry) => Array.isArray(entry) && PRINT_WHOLE_ERRORS.has(entry[0])) ? [] : misses;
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
