import { respool } from "respool/vitest-plugin";
import { defineConfig } from "vitest/config";

export default defineConfig({
  root: import.meta.dirname,
  plugins: [respool({ dir: "../../recordings/agent-evals" })],
  test: { include: ["*.eval.ts"], reporters: ["vitest-evals/reporter"], testTimeout: 60_000 },
});
