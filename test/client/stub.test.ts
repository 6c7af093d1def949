import { describe, expect, test } from "vitest";
import { runBehind } from "../support/runner.ts";
import { project } from "../support/setting.ts";
import { runVitest, SEVERAL_RUNS_MS, vitestProject } from "../support/vitest-project.ts";

const ASK = `
  const ask = async (input) => {
    const body = JSON.stringify({ model: "m", input });
    const reply = await fetch(process.env.OPENAI_BASE_URL + "/responses", { method: "POST", body });
    return (await reply.json()).output[0].content[0].text;
  };`;

describe("stub", { timeout: SEVERAL_RUNS_MS }, () => {
  test("under the Vitest plugin each test has its own, capture() shows them, and an unused one fails its test", async () => {
    const dir = vitestProject({
      "a.test.js": `
        import { capture, stub } from "respool/vitest";
        test.concurrent.for(["one", "two"])("%s", async (text, { expect }) => {
          await stub({ text, toolCalls: [{ name: "look", input: { text } }] }, { when: ({ body }) => body.input === "Hi" });
          expect(await ask("Hi")).toBe(text);
          expect((await capture()).toolCalls).toMatchObject([{ name: "look", input: { text } }]);
        });
        test("unused", () => stub({ text: "Never" }, { when: () => false }));`,
    });
    const { tests, output } = await runVitest(dir);
    expect(tests, output).toMatchObject({
      one: { status: "passed" },
      two: { status: "passed" },
      unused: { status: "failed", failure: expect.stringContaining("went unused") },
    });
    expect(output).toContain("2 stubbed");
  });

  test("a test that skips itself does not fail for its stub", async () => {
    const dir = vitestProject({
      "a.test.js": `
        import { stub } from "respool/vitest";
        test("skips", async ({ skip }) => {
          await stub({ text: "Never" });
          skip();
        });`,
    });
    const { tests, output, code } = await runVitest(dir);
    expect(tests.skips.status, output).toBe("skipped");
    expect(code, output).toBe(0);
  });

  test("in CommonJS, withSession rejects for an unused one", async () => {
    const dir = project({
      "app.cjs": `
        const { stub, withSession } = require("./node_modules/respool/dist/commonjs/index.cjs");
        ${ASK}
        withSession("used", async () => (await stub({ text: "Written" }), console.log(await ask("Hi"))))
          .then(() => withSession("unused", () => stub({ text: "Never" })))
          .catch((error) => console.log(error.code));`,
    });
    const { stdout, code } = await runBehind(dir, [process.execPath, "app.cjs"]);
    expect(stdout).toBe("Written\nunused_stub\n");
    expect(code).toBe(1);
  });

  test("under respool run a waiting callback keeps no app alive, and an unused one fails the command", async () => {
    const dir = project({
      "app.js": `
        import { stub } from "respool";
        ${ASK}
        await stub({ text: "Written" }, { when: ({ body }) => body.input === process.argv[2] });
        await stub({ text: "Other" }, { when: "Ho" });
        console.log(await ask("Ho"), process.argv[2] === "Hi" && (await ask("Hi")));`,
    });
    const used = await runBehind(dir, [process.execPath, "app.js", "Hi"]);
    expect(used, used.output).toMatchObject({ stdout: "Other Written\n", code: 0 });
    const unused = await runBehind(dir, [process.execPath, "app.js", "Never"]);
    expect(unused).toMatchObject({ code: 1, stderr: expect.stringContaining("A stub went unused") });
  });
});
