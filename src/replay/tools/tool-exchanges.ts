import { randomUUID } from "node:crypto";
import { recentMap } from "../../core/collections.js";
import { RespoolError } from "../../core/errors.js";
import { appends } from "../../core/modes.js";
import type { Run } from "../../runs/run.js";
import { captureTool } from "../capture/tool-call.js";
import { serveCall } from "../serve-call.js";
import { identifyExecution } from "./key-execution.js";
import { type ToolCaller, ToolExecutionCall } from "./tool-call.js";
import type { ToolBegin, ToolDecision, ToolEnd } from "./tool-messages.js";

const MAX_CAPTURING = 10_000;

/** Takes tool executions down the path of every call. The tool runs in the app, between `begin` and `end`. */
export class ToolExchanges {
  readonly #running = new Map<string, (end: ToolEnd) => Promise<{ file?: string }>>();
  /** An app that dies in the middle of a tool never ends it, and a capture outlasts many such apps. */
  readonly #capturing = recentMap<string, (end: ToolEnd) => void>(MAX_CAPTURING);

  async begin(run: Run, begun: ToolBegin): Promise<ToolDecision> {
    if (appends(run.options.toolMode)) {
      const ticket = randomUUID();
      this.#capturing.set(ticket, captureTool(run, begun));
      return { action: "run", ticket, mode: run.options.toolMode };
    }
    return new Promise((answer, fail) => {
      const ended: { file?: string } = {};
      const caller: ToolCaller = {
        replay: (result) => answer({ action: "replay", ...result }),
        run: (abandoned) => {
          const ticket = randomUUID();
          answer({ action: "run", ticket, mode: run.options.toolMode });
          return this.#awaitEnd(ticket, abandoned, () => served.then(() => ended));
        },
        stored: (file) => Object.assign(ended, { file }),
      };
      const { name, remote } = begun;
      const label = remote ? `${name} of MCP server ${remote.server}` : `tool ${name}`;
      const served: Promise<void> = serveCall(
        run,
        label,
        async () => new ToolExecutionCall(run, begun, caller, label, await identifyExecution(run, begun)),
      );
      served.catch(fail);
    });
  }

  /** Returns the file that now holds the execution, if any. */
  async end(end: ToolEnd): Promise<{ file?: string }> {
    this.#capturing.get(end.ticket)?.(end);
    if (this.#capturing.delete(end.ticket)) return {};
    const finish = this.#running.get(end.ticket);
    if (finish) return finish(end);
    throw new RespoolError(
      "unknown_ticket",
      "No tool is running under this ticket. Await every tool before its run ends.",
      404,
    );
  }

  #awaitEnd(
    ticket: string,
    abandoned: AbortSignal,
    outcome: () => Promise<{ file?: string }>,
  ): Promise<ToolEnd | undefined> {
    return new Promise<ToolEnd | undefined>((resolve) => {
      abandoned.addEventListener("abort", () => resolve(undefined));
      this.#running.set(ticket, (end) => {
        resolve(end);
        return outcome();
      });
    }).finally(() => this.#running.delete(ticket));
  }
}
