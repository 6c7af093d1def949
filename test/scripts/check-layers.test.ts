import { join } from "node:path";
import { expect, test } from "vitest";
import { startNode } from "../support/cli.ts";
import { repository, temporaryDir, writeFiles } from "../support/setting.ts";

function check(files) {
  const dir = temporaryDir();
  writeFiles(dir, files);
  return startNode([join(repository, "scripts/check-layers.mjs"), dir]).done;
}

const IMPORTS = [
  'import { b } from "PATH";',
  'import { type B } from "PATH";',
  'import "PATH";',
  'export * from "PATH";',
  'export { b } from "PATH";',
  'const load = () => import("PATH");',
];

test.for(IMPORTS)("a later layer and a cycle are caught in: %s", async (statement) => {
  const { code, stderr } = await check({
    "core/a.ts": `\n${statement.replace("PATH", "../store/b.js")}`,
    "store/b.ts": 'import "./c.js";',
    "store/c.tsx": 'import "./d.js";',
    "store/d.ts": statement.replace("PATH", "./b.js"),
  });
  expect(stderr.trim().split("\n")).toEqual([
    expect.stringContaining("core/a.ts:2 imports store/b.ts, from a later layer"),
    expect.stringContaining("Import cycle: store/b.ts -> store/c.tsx -> store/d.ts -> store/b.ts"),
  ]);
  expect(code).toBe(1);
});

const TYPE_IMPORTS = [
  'import type { B } from "PATH";',
  'export type { B } from "PATH";',
  'type B = import("PATH").B;',
];

test.for(TYPE_IMPORTS)("a later layer is caught, but a cycle is allowed, in: %s", async (statement) => {
  const { stderr } = await check({
    "core/a.ts": statement.replace("PATH", "../store/b.js"),
    "store/b.ts": 'import "./c.js";',
    "store/c.ts": statement.replace("PATH", "./b.js"),
  });
  expect(stderr.trim().split("\n")).toEqual([
    expect.stringContaining("core/a.ts:1 imports store/b.ts, from a later layer"),
  ]);
});

test("a folder that is no layer is caught", async () => {
  const { code, stderr } = await check({ "utils/a.ts": "" });
  expect(stderr).toContain("utils/a.ts is in no layer");
  expect(code).toBe(1);
});

test("a mode that is compared with a name is caught, except in core/modes.ts", async () => {
  const comparisons = [
    'settings.mode === "strict";',
    '"off" !== toolMode;',
    'switch (mode) { case "record": default: }',
    'detail === "auto" || task.mode === "skip";',
  ].join("\n");
  const { code, stderr } = await check({ "cli/a.ts": comparisons, "core/modes.ts": comparisons });
  expect(stderr.match(/^\S+(?= compares a mode)/gm)).toEqual(["cli/a.ts:1", "cli/a.ts:2", "cli/a.ts:3"]);
  expect(code).toBe(1);
});

const PROVIDER_CODE = [
  'path === "POST /v1/responses";',
  "/\\/chat\\/completions$/.test(path);",
  "fetch(base + `/conversations/`);",
  'type Last = "response.completed";',
  'type === "response.output_text.delta";',
  "body.previous_response_id;",
];

test.for(["replay", "evals", "harness"])("a provider's routes and events are caught in %s", async (layer) => {
  const { code, stderr } = await check({ [`${layer}/a.ts`]: PROVIDER_CODE.join("\n") });
  expect(stderr.match(/(?<=a\.ts:)\d+(?= names)/g)).toEqual(["1", "2", "3", "4", "5", "6"]);
  expect(code).toBe(1);
});

test("dialects, code that speaks to an SDK, comments, messages and shared imports pass", async () => {
  const providerCode = PROVIDER_CODE.join("\n");
  const { code, stdout, stderr } = await check({
    "dialects/responses/index.ts": providerCode,
    "harness/agents/a.ts": providerCode,
    "evals/a.ts": `import OpenAI from "openai"; import "../dialects/responses/index.js"; ${providerCode}`,
    "evals/b.ts": `import { client } from "./a.js"; ${providerCode}`,
    "cli/a.ts": `
      import "../evals/a.js";
      import "../dialects/responses/index.js";
      // Such as /v1/responses.
      say("Give all that comes before /responses as --upstream.", response.completed);`,
  });
  expect(stderr).toBe("");
  expect(stdout).toContain("5 files");
  expect(code).toBe(0);
});
