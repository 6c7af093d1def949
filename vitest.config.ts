import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

// Unit tests need no build, and share their workers and loaded modules.
const UNIT_TESTS = "test/**/*.unit.test.ts";

export default defineConfig({
  test: {
    setupFiles: ["test/support/clean-environment.ts"],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    // By default Vitest leaves one core idle, which is half of a small machine.
    maxWorkers: availableParallelism(),
    projects: [
      { extends: true, test: { name: "unit", include: [UNIT_TESTS], isolate: false } },
      {
        extends: true,
        test: {
          name: "integration",
          include: ["test/**/*.test.ts"],
          exclude: ["test/fixtures/**", "**/node_modules/**", UNIT_TESTS],
        },
      },
    ],
  },
});
