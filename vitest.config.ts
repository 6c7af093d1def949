import { readdirSync, readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join, sep } from "node:path";
import { defineConfig } from "vitest/config";

const INNER_LAYERS =
  /^(core|matching|redaction|store|dialects|transcript|format-1|runs|explain|replay|config)\//;
const STARTS_A_PROCESS = /support\/(cli|probed-server|typecheck|vitest-project)\.ts|node:child_process/;
const CHANGES_GLOBALS = /\bvi\.(mock|doMock|stubGlobal)\(|process\.chdir\(/;

// Unit tests need no build, and share their workers and loaded modules. A new file is sorted by the same rule.
const tests = join(import.meta.dirname, "test");
const unit = readdirSync(tests, { recursive: true, encoding: "utf8" })
  .map((file) => file.replaceAll(sep, "/"))
  .filter((file) => INNER_LAYERS.test(file) && file.endsWith(".test.ts"))
  .filter((file) => {
    const code = readFileSync(join(tests, file), "utf8");
    return !STARTS_A_PROCESS.test(code) && !CHANGES_GLOBALS.test(code);
  })
  .map((file) => `test/${file}`);

export default defineConfig({
  test: {
    setupFiles: ["test/support/clean-environment.ts"],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    // By default Vitest leaves one core idle, which is half of a small machine.
    maxWorkers: availableParallelism(),
    projects: [
      { extends: true, test: { name: "unit", include: unit, isolate: false } },
      {
        extends: true,
        test: { name: "integration", include: ["test/**/*.test.ts"], exclude: ["test/fixtures/**", ...unit] },
      },
    ],
  },
});
