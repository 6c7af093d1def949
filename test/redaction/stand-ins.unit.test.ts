import { afterEach, expect, test, vi } from "vitest";
import { asking, callTool, MISS, record } from "../support/cycle.ts";

afterEach(() => vi.unstubAllEnvs());

test.each(["changeme", "dummy"])(
  "%s replays a secret only while a credential's variable holds it",
  async (standIn) => {
    const app = async (started) => {
      const password = process.env.APP_PASSWORD;
      const result = await callTool(started, "login", { password }, () => `Welcome, ${password}`);
      return asking(`Explain: ${result}`)(started);
    };
    vi.stubEnv("APP_PASSWORD", "Xk9Lm2pQw7z");
    const { replay } = await record(app, { script: () => "It took Xk9Lm2pQw7z" });
    vi.stubEnv("APP_PASSWORD", standIn);
    expect(await replay()).toBe(`It took ${standIn}`);
    expect(await replay(asking("Explain: Welcome, stranger"))).toMatch(MISS);

    vi.stubEnv("APP_PASSWORD", undefined);
    vi.stubEnv("APP_USER", standIn);
    expect(await replay(asking(`Explain: Welcome, ${standIn}`))).toMatch(MISS);
  },
);
