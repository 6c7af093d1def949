import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { QuietReporter } from "./test/support/config/quiet-reporter.ts";

const UNIT_TESTS = "test/**/*.unit.test.ts";
// These tests replace modules or globals, or run code of ours that changes its process, as a harness does.
const ISOLATED_TESTS = [
  "test/**/*.isolated.test.ts",
  "test/{client,evals,harness,upkeep/extract}/**/*.test.ts",
];
const NOT_INTEGRATION_TESTS = ["test/fixtures/**", "**/node_modules/**", UNIT_TESTS];

export default defineConfig({
  test: {
    setupFiles: ["test/support/config/clean-environment.ts"],
    reporters: [new QuietReporter()],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    // Files share their workers, because a new worker takes a second to load the source and the SDKs.
    isolate: false,
    // The extra worker keeps the cores busy while a test waits for a timer.
    maxWorkers: availableParallelism() + 1,
    // Vitest runs projects in the order of their names, so the short unit tests fill the gaps at the end.
    projects: [
      {
        extends: true,
        test: {
          name: "integration",
          include: ["test/**/*.test.ts"],
          exclude: [...NOT_INTEGRATION_TESTS, ...ISOLATED_TESTS],
        },
      },
      {
        extends: true,
        test: { name: "isolated", include: ISOLATED_TESTS, exclude: NOT_INTEGRATION_TESTS, isolate: true },
      },
      { extends: true, test: { name: "unit", include: [UNIT_TESTS] } },
    ],
  },
});
