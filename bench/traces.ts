// Imports traces at two sizes, ten times apart. Every user opens with "Hi", and has a conversation of three calls.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { CLI } from "./support/contenders.ts";
import { figure, megabytes, printHeader, printRow, scratchDir } from "./support/report.ts";
import { prose } from "./support/traffic.ts";

const CALLS = Number(process.argv[2] ?? 30_000);
const TURNS = 3;

const said = (role, content) => ({ role, parts: [{ type: "text", content }] });

function spansOf(user) {
  const history = [said("system", prose(600))];
  const asked = ["Hi", `I am user${user}@shop.test, on +1 415 ${2_000_000 + user}.`, prose(200, user + 1)];
  return asked.map((text, turn) => {
    const answer = said("assistant", turn === 0 ? "Hello" : prose(300, user + turn));
    history.push(said("user", text));
    const attributes = {
      "gen_ai.operation.name": "chat",
      "gen_ai.request.model": "gpt-5",
      "gen_ai.conversation.id": `conversation-${user}`,
      "gen_ai.input.messages": JSON.stringify(history),
      "gen_ai.output.messages": JSON.stringify([answer]),
    };
    history.push(answer);
    const start_time = `${1_780_000_000_000 + user * 100 + turn * 5000}000000`;
    return JSON.stringify({
      name: "chat",
      trace_id: `t${user}`,
      span_id: `s${turn}`,
      start_time,
      attributes,
    });
  });
}

async function importCalls(calls) {
  const cwd = scratchDir();
  const lines = Array.from({ length: calls / TURNS }, (_, user) => spansOf(user)).flat();
  writeFileSync(join(cwd, "traces.jsonl"), lines.join("\n"));
  const usage = join(import.meta.dirname, "support/exit-usage.js");
  const child = spawn(process.execPath, ["--import", usage, CLI, "import", "traces.jsonl", "--json"], {
    cwd,
    stdio: ["ignore", "pipe", "inherit", "pipe"],
  });
  const [{ imported }, used] = await Promise.all([
    json(child.stdout),
    json(child.stdio[3]),
    once(child, "exit"),
  ]);
  if (imported !== lines.length) throw new Error(`${imported} of ${lines.length} calls were imported`);
  return used;
}

printHeader(["Traced calls", "CPU time", "Peak memory"]);
for (const calls of [CALLS / 10, CALLS]) {
  const { cpuMicros, peakBytes } = await importCalls(calls);
  printRow([figure(calls), `${figure(cpuMicros / 1e6)} s`, `${figure(megabytes(peakBytes))} MB`]);
}
