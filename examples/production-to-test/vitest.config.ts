import { respool } from "respool/vitest-plugin";
import { defineConfig } from "vitest/config";

export default defineConfig({ plugins: [respool({ mode: "strict" })] });
