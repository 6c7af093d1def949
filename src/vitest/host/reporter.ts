import type { Reporter, TestModule, TestRunEndReason, Vitest } from "vitest/node";
import { plural, printable } from "../../core/printable.js";
import { type Counts, describeCounts, exchangeCount, noCounts } from "../../pipeline/journal.js";
import { locatingFlags, updateCommand } from "../update-command.js";
import { type Leftover, reviewSessions } from "./leftovers.js";
import type { ProjectProxy } from "./project-proxy.js";

/** Reporters known to print whole errors. That of vitest-evals prints the first line, without a miss's diff. */
const PRINT_WHOLE_ERRORS = new Set(["default", "verbose", "dot", "tree", "agent", "minimal"]);

const MAX_LISTED = 50;

const capped = (lines: string[], rest: (count: number) => string): string[] =>
  lines.length > MAX_LISTED ? [...lines.slice(0, MAX_LISTED), rest(lines.length - MAX_LISTED)] : lines;

/** `isStrict`: the run marked nothing on disk, so `respool prune` does not know what it found. */
function describeLeftovers(leftovers: Leftover[], isStrict: boolean): string[] {
  const update = updateCommand(locatingFlags());
  const prune = isStrict ? `${update} && npx respool prune` : "npx respool prune";
  const headings: Record<Leftover["kind"], (count: number) => string> = {
    pruned: (count) => `Removed ${plural(count, "obsolete recording")}:`,
    obsolete: (count) => `${plural(count, "obsolete recording")}. To remove, run: ${update}`,
    orphan: (count) =>
      `${plural(count, "obsolete session")} whose test no longer exists. To remove, run: ${prune}`,
  };
  return Object.entries(headings).flatMap(([kind, heading]) => {
    const paths = [
      ...new Set(leftovers.filter((leftover) => leftover.kind === kind).map(({ path }) => path)),
    ];
    if (paths.length === 0) return [];
    const listed = capped(paths.sort(), (count) => `and ${count} more`);
    return [[heading(paths.length), ...listed].join("\n  ")];
  });
}

function describeMisses(messages: string[]): string[] {
  return capped(messages, (count) => `And ${count} more like these.`);
}

/** Starts and ends each vitest run for the proxies, and prints its summary. */
export class RunReporter implements Reporter {
  readonly #proxies: ProjectProxy[] = [];
  readonly #problemsOutsideTests = new Set<string>();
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
      if (problem?.code === "run_finished") this.#problemsOutsideTests.add(problem.message);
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
      for (const { message } of unfinished.flatMap(({ problems }) => problems))
        this.#problemsOutsideTests.add(message);
    }
    const passed = reason === "passed" && errors.length === 0 && this.#problemsOutsideTests.size === 0;
    const leftovers = this.#proxies.flatMap((proxy) =>
      reviewSessions(
        proxy,
        modules.filter(({ project }) => project === proxy.project),
        passed,
        (message) => this.#problemsOutsideTests.add(message),
      ),
    );

    for (const text of describeMisses(this.#takeUnshownMisses())) this.say(text);
    const counts = this.#countsSinceLastRun();
    const modes = [...new Set(this.#proxies.map(({ mode }) => mode))].join(", ");
    if (exchangeCount(counts) > 0) this.say(`${describeCounts(counts)} (mode ${modes}).`);
    for (const text of describeLeftovers(leftovers, modes.includes("strict"))) this.say(text);
    for (const message of this.#problemsOutsideTests) this.say(`FAIL outside any test: ${message}`);
    if (this.#problemsOutsideTests.size > 0) process.exitCode = 1;
    this.#problemsOutsideTests.clear();
  }

  #takeUnshownMisses(): string[] {
    const misses = [...this.#misses].filter((message) => !this.#problemsOutsideTests.has(message));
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
