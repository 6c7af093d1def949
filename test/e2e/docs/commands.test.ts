// The manual's shell blocks, apart from the walkthroughs'. Each page has a project, and its lines run there in order.
import { execFile, execFileSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { DIALECTS, exchange } from "../../support/cassettes.ts";
import {
  blocksOf,
  commandsIn,
  expectShown,
  isWalkedThrough,
  REFERENCE_PAGES,
  startCommand,
} from "../../support/manual.ts";
import { calls, responseFor, says } from "../../support/replies.ts";
import { project, proxy, repository, temporaryDir, upstream } from "../../support/setting.ts";
import { sendJson } from "../../support/upstream.ts";
import { SEVERAL_RUNS_MS, vitestEnvironment } from "../../support/vitest-project.ts";

const { scripts } = JSON.parse(readFileSync(join(repository, "package.json"), "utf8"));
const REQUEST = { model: "gpt-5", input: "Refund order 41" };

/** Takes the place of the reader's own program, after `--`. */
const APP = `
  const init = { method: "POST", headers: { "content-type": "application/json" }, body: '${JSON.stringify(REQUEST)}' };
  await fetch(process.env.OPENAI_BASE_URL + "/responses", init).then((reply) => reply.text()).catch(() => {});`;

/** Answers as in docs/guides/compare.md. */
function model({ body, response }) {
  const [amount, total_tokens] = body.model === "gpt-5" ? [20, 120] : [25, 90];
  const usage = { input_tokens: 50, output_tokens: total_tokens - 50, total_tokens };
  sendJson(response, { ...responseFor(body, [calls("refund", { amount })]), usage });
}

/** Commits two sessions, and records them again after the edit that docs/reference/diff.md shows. */
async function editPrompt(cwd) {
  const git = (line) => execFileSync("git", line.split(" "), { cwd });
  const dir = join(cwd, "recordings");
  const record = async (word, output_tokens, answers) => {
    const usage = { input_tokens: 50, output_tokens, total_tokens: 50 + output_tokens };
    const api = await upstream(({ body, response, number }) =>
      sendJson(response, { ...responseFor(body, [answers[number - 1]]), usage }),
    );
    for (const session of ["refund", "greeting"]) {
      const recorder = await proxy({ dir, session, upstream: api.url });
      await recorder.post({ ...REQUEST, instructions: `You work for a shop. Be ${word}.` });
      await recorder.close();
    }
  };
  await record("breif", 70, [calls("refund"), says("Hello")]);
  git("init --quiet --initial-branch=main");
  git("add recordings");
  git("-c user.name=t -c user.email=t@example.com commit --quiet --message Record");
  rmSync(dir, { recursive: true });
  await record("brief", 40, [calls("escalate"), says("Hi")]);
}

/** With the page's Vitest config or else the README's, and the recordings that its commands read. */
async function projectFor(blocks, api) {
  const cwd = project({
    "app.js": APP,
    "app.test.js": 'import { test } from "vitest"; test("app", () => import("./app.js"));',
    "vitest.config.ts": [...blocks, ...blocksOf("README.md")].find(({ file }) => file === "vitest.config.ts")
      .code,
    "test/cassettes/refund.yaml": DIALECTS.vcrpy([exchange(REQUEST.input, "Refunded.")]),
    "traces.jsonl": JSON.stringify({
      id: "o",
      traceId: "t",
      type: "GENERATION",
      ...REQUEST,
      output: "Refunded.",
    }),
  });
  const text = blocks.map(({ code }) => code).join();
  if (text.includes("extract production"))
    cpSync(join(repository, "examples/production-to-test/recordings"), join(cwd, "recordings"), {
      recursive: true,
    });
  else if (/refund-agent|issue_refund/.test(text))
    cpSync(join(repository, "recordings/refund-agent"), join(cwd, "recordings/refund-agent"), {
      recursive: true,
    });
  else if (/respool (compare|check|prune)|--live-from/.test(text)) {
    const session = /respool compare|--live-from/.test(text) ? "refund" : "default";
    const recorder = await proxy({ dir: join(cwd, "recordings"), session, upstream: api.url });
    await recorder.post(REQUEST);
    await recorder.close();
  } else if (text.includes("respool diff")) await editPrompt(cwd);
  return cwd;
}

/** These work on the clone. Only the demo is run here, since the others are this very suite and its install. */
async function expectScriptToWork(line, words) {
  const [script, , ...args] = words.slice(words.lastIndexOf("npm") + 1).filter((word) => word !== "run");
  expect(scripts, line).toHaveProperty([script]);
  if (script !== "demo") return "";
  const { code, stderr } = await startCommand([...scripts.demo.split(" "), ...args], repository).done;
  expect(code, stderr).toBe(args.length > 0 ? 1 : 0);
  return stderr;
}

async function expectToWork(line, words, cwd, api) {
  if (words[0] === "npm") return expectScriptToWork(line, words);
  const own = words.includes("--") ? [...words.slice(0, words.indexOf("--") + 1), "node", "app.js"] : words;
  const isServer = ["serve", "ui"].includes(words[2]);
  const flags = isServer ? ["--port", "0", ...(words[2] === "serve" ? ["--upstream", api.url] : [])] : [];
  const { child, output, done } = startCommand([...own, ...flags], cwd, vitestEnvironment(api));
  if (isServer) {
    await Promise.race([once(child.stdout, "data"), done]);
    const [url] = /http:\S+/.exec(output.stdout) ?? expect.fail(`${line}\n${output.stderr}`);
    expect((await fetch(words[2] === "ui" ? url : new URL("/_respool/health", url))).status, line).toBe(200);
    return output.stdout;
  }
  const { code, stdout, stderr } = await done;
  expect(code, `${line}\n${stdout}${stderr}`).toBe(words.includes("--fail-on") ? 1 : 0);
  if (words.includes("run")) expect(stderr, line).toMatch(/[1-9] (replayed|recorded|failed on purpose)/);
  return stdout + stderr;
}

/** `$ID` is the id in the reply before. */
async function expectToAnswer(commands) {
  const { host } = new URL((await proxy({ dir: temporaryDir() })).url);
  let id = "";
  for (const { line, words } of commands) {
    const args = words.slice(1).map((word) => word.replace("127.0.0.1:4141", host).replace("$ID", id));
    expect(args[0], line).toContain(host);
    ({ id } = JSON.parse((await promisify(execFile)("curl", ["--noproxy", "*", ...args])).stdout));
    expect(id, line).toBeTruthy();
  }
}

/** In a shown output: a sample key, times, and on Windows the quoting of a command. */
const VARYING = new RegExp(`5d1c\\w+|(?<=latency ).*${process.platform === "win32" ? "| '.*" : ""}`, "g");

/** Leaves out the commands that a page quotes, together with their output, from a walkthrough. */
function ownBlocksOf(page) {
  const blocks = blocksOf(page);
  const isQuotedPair = (commands, output) => output?.isOutput && [commands, output].every(isWalkedThrough);
  return blocks.filter(
    (block, index) => !isQuotedPair(block, blocks[index + 1]) && !isQuotedPair(blocks[index - 1], block),
  );
}

const WITH_COMMANDS = REFERENCE_PAGES.filter((page) =>
  blocksOf(page).some(({ language }) => language === "sh"),
);

test.each(WITH_COMMANDS)("the commands of %s work", { timeout: SEVERAL_RUNS_MS }, async (page) => {
  const [blocks, api] = [ownBlocksOf(page), await upstream(model)];
  const cwd = await projectFor(blocks, api);
  for (const [index, { language, code }] of blocks.entries()) {
    if (language !== "sh") continue;
    const commands = commandsIn(code).filter(({ words }) => words.length > 0);
    let output = "";
    if (code.startsWith("curl ")) await expectToAnswer(commands);
    else for (const { line, words } of commands) output += await expectToWork(line, words, cwd, api);
    if (blocks[index + 1]?.isOutput) expectShown(output, blocks[index + 1].code.replace(VARYING, "…"));
  }
});
