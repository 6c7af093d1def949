import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { ADDRESS_LINE } from "../../client/children.js";
import { proxyBackend } from "../../client/find-backend.js";
import type { SettingsOptions } from "../../config/settings.js";
import { hasCode, messageOf, RespoolError } from "../../core/errors.js";
import {
  errorResponse,
  isHandshake,
  isProgress,
  type Message,
  ping,
  readClientMessage,
} from "../../dialects/mcp/messages.js";
import { McpConnection } from "../../server/mcp/connection.js";
import { LiveSession } from "../../server/mcp/live-session.js";
import { say } from "../output.js";
import { findRun } from "./find-run.js";
import { linesOf, ProcessLink } from "./process-link.js";
import { serverArguments, serverEnvironment } from "./server-environment.js";
import { nameFromCommand, serverCredentials } from "./server-name.js";

const PING_WAIT_MS = 1000;
const PAUSE_MS = 25;

/** Writes to the client in order. The official SDK drops progress that it reads together with the response, so that waits. */
class Output {
  /** Only the older generation lets a server ping. */
  canPing = false;
  written: Promise<void> = Promise.resolve();
  #hasUnreadProgress = false;
  readonly #pingId = `respool-${randomUUID()}`;
  #pings = 0;
  #onPong: (() => void) | undefined;

  send(message: Message): void {
    this.written = this.written.then(async () => {
      if (message.kind === "response" && this.#hasUnreadProgress) await this.#untilRead();
      this.#hasUnreadProgress ||= isProgress(message);
      process.stdout.write(`${message.text}\n`);
    });
  }

  /** Returns whether the message was the answer to a ping of ours. */
  takePong({ kind, id }: Message): boolean {
    const isPong = kind === "response" && String(id).startsWith(this.#pingId);
    if (isPong) this.#onPong?.();
    return isPong;
  }

  async #untilRead(): Promise<void> {
    this.#hasUnreadProgress = false;
    if (!this.canPing) return sleep(PAUSE_MS);
    process.stdout.write(`${ping(`${this.#pingId}-${this.#pings++}`).text}\n`);
    await new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, PING_WAIT_MS);
      this.#onPong = () => resolve(clearTimeout(timer));
    });
  }
}

/** Stands in for a stdio MCP server, until the client or the real server ends. */
export async function wrapServer(
  command: string[],
  { name, ...flags }: SettingsOptions & { name?: string },
): Promise<void> {
  if (name !== undefined && !/^[\w-]+$/.test(name))
    throw new RespoolError("bad_config", "Invalid flag. --name: use letters, digits, - and _.");
  const run = await findRun(flags);
  const { env, stdin } = process;
  const server = name
    ? { name, arguments: serverArguments(command, run.root) }
    : nameFromCommand(command, process.cwd(), env, run.root);
  const secrets = serverCredentials(command, env);
  const output = new Output();
  const send = (message: Message): void => output.send(message);

  let link: ProcessLink | undefined;
  const onExit = (code: number): void => {
    process.exitCode = code;
    stdin.destroy();
  };
  const live = new LiveSession(
    (listener) => (link = new ProcessLink(command, { ...env, ...run.env }, listener, onExit)),
    send,
  );
  const connection = new McpConnection(
    { ...server, root: run.root, environment: serverEnvironment(env, run.root) },
    live,
  );
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    process.once(signal, () => {
      link?.kill();
      stdin.destroy();
    });
  }
  process.once("exit", () => link?.kill());

  let { backend } = run;
  const serve = async (line: string): Promise<void> => {
    let message: Message | undefined;
    try {
      message = readClientMessage(line);
      output.canPing ||= isHandshake(message);
      if (!output.takePong(message)) await connection.receive(message, { backend, secrets, send });
    } catch (error) {
      say(messageOf(error));
      if (!message || message.kind === "request")
        send(errorResponse(message?.id, `respool: ${messageOf(error)}`));
    }
  };
  const serving = new Set<Promise<unknown>>();
  try {
    for await (const line of linesOf(stdin)) {
      if (line.startsWith(ADDRESS_LINE)) backend = proxyBackend(line.slice(ADDRESS_LINE.length));
      else {
        const served: Promise<unknown> = serve(line).then(() => serving.delete(served));
        serving.add(served);
      }
    }
  } catch (error) {
    if (!hasCode(error, "ERR_STREAM_PREMATURE_CLOSE")) throw error;
  }
  await Promise.all([connection.close(), ...serving]);
  await output.written;
  if (await run.finish()) process.exitCode ||= 1;
}
