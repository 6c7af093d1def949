import { defineConfig } from "respool";

export default defineConfig({
  dir: "../../recordings",
  mode: "strict",
  upstreams: { fireworks_ai: process.env.FIREWORKS_BASE_URL ?? "https://api.fireworks.ai/inference/v1" },
});
