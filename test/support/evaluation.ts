import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { readRows, runEvaluation } from "../../src/evals/index.ts";
import { proxy, temporaryDir, upstream } from "./setting.ts";

export function setEnvironment(variables) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(() => vi.unstubAllEnvs());
}

/** A scripted upstream as the default provider, with no proxy. */
export async function liveProvider(script) {
  const started = await upstream(script);
  setEnvironment({ OPENAI_BASE_URL: started.url });
  return started;
}

/** A proxy, announced as `respool run` does. */
export async function behindProxy(options) {
  const started = await proxy(options);
  setEnvironment({ OPENAI_BASE_URL: started.url, RESPOOL_URL: started.url.replace(/\/v1$/, "") });
  return started;
}

export function withConfig(config) {
  const file = join(temporaryDir(), "respool.config.mjs");
  writeFileSync(file, `export default ${JSON.stringify(config)};`);
  setEnvironment({ RESPOOL_CONFIG: file });
}

export const asks = (content, rest) => ({ messages: [{ role: "user", content }], ...rest });
/** Rows that ask "0", "1" and so on. */
export const questions = (count) => Array.from({ length: count }, (_, index) => asks(`${index}`));
export const numberOf = ({ messages }) => Number(messages[0].content);
export const answerIn = (row) => row.messages.at(-1).content;
export const scored = (row, score) => ({ ...row, evaluation_result: { score } });

/** The two answers in a judge's request, or nothing for any other request. */
export function answersIn(body) {
  const found = /<answer_a>\n(.*)\n<\/answer_a>.*<answer_b>\n(.*)\n<\/answer_b>/s.exec(
    body.messages.at(-1).content,
  );
  return found?.slice(1);
}

/** Runs an evaluation, and gives what it wrote and logged, and the error that would fail its test. */
export async function evaluate(options, evaluator, context = {}) {
  const [outputDir, logs] = [temporaryDir(), []];
  const error = await runEvaluation({ ...options, outputDir }, evaluator, {
    name: "an evaluation",
    log: (text) => logs.push(text),
    ...context,
  }).then(
    () => undefined,
    (thrown) => thrown,
  );
  const read = (file) => readFileSync(join(outputDir, file), "utf8");
  if (logs.length === 0) return { error };
  const rows = await readRows(join(outputDir, "rows.jsonl"));
  const leaderboard = JSON.parse(read("leaderboard.json"));
  return { error, rows, leaderboard, models: leaderboard.models, read, outputDir, output: logs.join("\n") };
}
