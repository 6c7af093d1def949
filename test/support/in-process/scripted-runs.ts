// Runs of a small agent over one recordings folder, in this process. The model never gives the same answer twice.
import { resolveSettings } from "../../../src/config/settings.ts";
import { ToolExchanges } from "../../../src/replay/tools/tool-exchanges.ts";
import { startServer } from "../../../src/server/server.ts";
import { Store } from "../../../src/store/store.ts";
import { findMarked, remove } from "../../../src/upkeep/prune/removal.ts";
import { rekeySession } from "../../../src/upkeep/rekey/rekey-session.ts";
import { cleanTrash } from "../../../src/upkeep/rekey/trashed.ts";
import { temporaryDir, upstream } from "../setting.ts";
import { sendError } from "../upstream.ts";

export async function scriptedRuns() {
  const state = { dir: temporaryDir(), rules: {}, paid: 0, refusal: undefined };
  const live = await upstream(({ number, response }) => {
    state.paid++;
    return state.refusal ? sendError(response, state.refusal) : `Answer ${number}`;
  });
  const settings = () =>
    resolveSettings({ config: false, dir: state.dir, upstream: live.url, ...state.rules });

  async function callTool(run, input) {
    const tools = new ToolExchanges();
    const begun = await tools.begin(run, { name: "lookup", input });
    if (begun.action === "replay") return begun.output;
    const output = `Found ${++state.paid}`;
    await tools.end({ ticket: begun.ticket, output });
    return output;
  }

  /**
   * Each step carries on from the one before. A step is a question, `"tool"`, or a question with the status of its refusal.
   * A run that is `killed` is never finished.
   */
  async function run(steps, { ending = { passed: true }, killed = false, ...options } = {}) {
    const logs = [];
    const server = await startServer(await settings(), { log: (line) => logs.push(line) });
    const opened = server.engine.open({ session: "s", mode: "auto", ...options });
    const [answers, paidBefore] = [[], state.paid];
    let previous: string | undefined;
    for (const step of steps) {
      if (step === "tool") {
        answers.push(await callTool(opened, answers.at(-1) ?? "first").catch(() => "miss"));
        continue;
      }
      const { input = step, refusal } = step;
      state.refusal = refusal;
      const reply = await fetch(server.url.replace("/v1", `/r/${opened.id}/v1/responses`), {
        method: "POST",
        headers: { "content-type": "application/json" },
        body: JSON.stringify({ model: "m", temperature: 1, input, previous_response_id: previous }),
      });
      const { id, output } = await reply.json();
      previous = id;
      answers.push(output?.[0].content[0].text ?? reply.status);
    }
    if (killed) server.engine.finishAll = async () => [];
    const report = killed ? undefined : await server.engine.finish(opened, ending);
    await server.close({});
    return { answers, paid: state.paid - paidBefore, logs: logs.join("\n"), obsolete: report?.obsolete };
  }

  async function prune() {
    const store = new Store(state.dir);
    for (const removal of findMarked(store).removals) await remove(store, removal);
  }

  async function rekey(rules) {
    state.rules = rules;
    const [store, today] = [new Store(state.dir), await settings()];
    const sessions = store.sessions();
    for (const session of sessions) await rekeySession(session, today, { dryRun: false });
    await cleanTrash(store, today, sessions);
  }

  return Object.assign(state, { run, prune, rekey });
}
