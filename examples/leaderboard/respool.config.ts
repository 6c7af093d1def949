import { defineConfig } from "respool";

export default defineConfig({
  dir: "../../recordings",
  mode: "strict",
  upstreams: { fireworks_ai: process.env.FIREWORKS_BASE_URL ?? "https://api.fireworks.ai/inference/v1" },
  prices: {
    "accounts/example/models/careful": { input: 0.9, output: 0.9 },
    "accounts/example/models/hasty": { input: 0.2, output: 0.2 },
  },
});
