import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import type { Readable } from "node:stream";
import { messageOf, RespoolError } from "../../core/errors.js";
import { startProcess } from "../../core/system/start-process.js";
import {
  cancelledBy,
  declineProbe,
  isProbe,
  type Message,
  parseMessage,
  plainHandshake,
} from "../../dialects/mcp/messages.js";
import { isSubscription } from "../../dialects/mcp/subscriptions.js";
import type { Link, LinkListener } from "../../server/mcp/live-session.js";
import { say } from "../output.js";

/** Not `readline`, which also ends a line at U+2028, and JSON may hold that in a string. */
export async function* linesOf(stream: Readable): AsyncGenerator<string> {
  let pending = "";
  for await (const chunk of stream.setEncoding("utf8")) {
    const [first = "", ...rest] = (chunk as string).split("\n");
    const lines = [pending + first, ...rest];
    pending = lines.pop() ?? "";
    yield* lines.filter((line) => line.trim());
  }
  if (pending.trim()) yield pending;
}

/** How long a server gets to end by itself once its input has, if it is answering nothing. */
const EXIT_GRACE_MS = 1000;
/** Less than clients wait for an answer to their probe. */
const PROBE_WAIT_MS = 3000;

/** A real MCP server over stdio. It gets our folder, and writes to our stderr. */
export class ProcessLink implements Link {
  #child: ChildProcess | undefined;
  #copy: ChildProcess | undefined;
  #ended: Promise<void> = Promise.resolve();
  /** The probe, for as long as it is all that the server has been sent and is unanswered. */
  #probe: Message | undefined;
  readonly #unanswered = new Set<Message["id"]>();
  #isClosing = false;
  #isKilled = false;

  constructor(
    private readonly command: string[],
    private readonly env: NodeJS.ProcessEnv,
    private readonly listener: LinkListener,
    /** The server has ended, and was not asked to. */
    private readonly onExit: (code: number) => void,
  ) {}

  async send(message: Message): Promise<void> {
    this.#probe = !this.#child && isProbe(message) ? message : undefined;
    if (this.#probe) setTimeout(() => this.#declineIfIgnored(message), PROBE_WAIT_MS).unref();
    if (!this.#child && !this.#isKilled) {
      this.#child = this.#start();
      this.#ended = this.#follow(this.#child);
    }
    if (!this.#child?.stdin?.writable) throw new RespoolError("server_ended", "The MCP server has ended.");
    if (message.kind === "request" && !isSubscription(message)) this.#unanswered.add(message.id);
    else this.#unanswered.delete(cancelledBy(message));
    this.#child.stdin.write(`${message.text}\n`);
  }

  async close(): Promise<void> {
    this.#isClosing = true;
    this.#child?.stdin?.end();
    const timer = setInterval(() => this.#unanswered.size === 0 && this.kill(), EXIT_GRACE_MS);
    await this.#ended;
    clearInterval(timer);
  }

  kill(): void {
    this.#isClosing = this.#isKilled = true;
    this.#copy?.kill();
    this.#child?.kill();
    // The server's own children may hold its output open.
    this.#child?.stdout?.destroy();
  }

  #start(): ChildProcess {
    const [program = "", ...args] = this.command;
    const child = startProcess(program, args, {
      env: this.env,
      stdio: ["pipe", "pipe", "inherit"],
      windowsHide: true,
    });
    // Its exit says all that a failed write would.
    child.stdin?.on("error", () => undefined);
    return child;
  }

  async #follow(child: ChildProcess): Promise<void> {
    let ending: string;
    try {
      const [[code, signal]] = await Promise.all([once(child, "exit"), this.#read(child)]);
      ending = signal ? `was ended by ${signal}` : `exited with code ${code}`;
      const probe = this.#probe;
      this.#probe = undefined;
      if (probe && !this.#isKilled && (await this.#shakesHands())) {
        this.#child = undefined;
        this.#unanswered.clear();
        return this.listener.message(declineProbe(probe));
      }
    } catch (error) {
      child.kill();
      ending = child.pid ? `broke off (${messageOf(error)})` : `cannot start (${messageOf(error)})`;
    }
    const cause = this.#isKilled
      ? "The MCP client stopped the server before it had answered, so that call was not recorded. Await every call before you close the client."
      : `The MCP server ${ending}, so nothing was recorded. Check the command after --.`;
    this.listener.lost(new RespoolError("server_ended", cause));
    if (!this.#isClosing) this.onExit(child.pid ? (child.exitCode ?? 1) : 127);
  }

  async #read({ stdout }: ChildProcess): Promise<void> {
    for await (const line of linesOf(stdout as Readable)) {
      const message = parseMessage(line);
      if (message?.kind === "response") {
        this.#unanswered.delete(message.id);
        this.#probe = undefined;
      }
      if (message) this.listener.message(message);
      else say("The MCP server wrote a line to stdout that is no message. It should log to stderr.");
    }
  }

  async #declineIfIgnored(probe: Message): Promise<void> {
    const isUnanswered = (): boolean => this.#probe === probe && !this.#isKilled;
    if (!isUnanswered() || !(await this.#shakesHands()) || !isUnanswered()) return;
    this.#unanswered.delete(probe.id);
    this.listener.message(declineProbe(probe));
  }

  /** Some older servers ignore the probe, or exit at it. A second copy tells that from one that is slow or broken. */
  async #shakesHands(): Promise<boolean> {
    const child = this.#start();
    this.#copy = child;
    child.on("error", () => undefined).stdin?.write(`${plainHandshake().text}\n`);
    try {
      for await (const line of linesOf(child.stdout as Readable))
        if (parseMessage(line)?.kind === "response") return true;
      return false;
    } finally {
      child.stdin?.end();
      child.kill();
    }
  }
}
