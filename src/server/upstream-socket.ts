import type { IncomingHttpHeaders } from "node:http";
import { Readable } from "node:stream";
import type { WebSocket } from "undici";
import { asObject, asString, type Json, type JsonObject, omit, parseJson } from "../core/json.js";
import { formatFrame } from "../core/sse.js";
import { isTerminalEvent, statusOfEvent } from "../dialects/stream-end.js";
import type { LiveReply } from "../pipeline/transport.js";
import type { Upstreams } from "./upstreams.js";

export const laneOf = (streamId: Json | undefined): string => JSON.stringify(streamId ?? null);

/** Gets what the upstream sends outside any turn. */
export type OnUnrequested = (text: string, lane: string) => void;

/** OpenAI says 400 when a socket gets too old, but that is no answer to the turn, and must not be recorded as one. */
const statusOfRefusal = (event: JsonObject): number =>
  asObject(event.error)?.code === "websocket_connection_limit_reached" ? 408 : (statusOfEvent(event) ?? 400);

interface Turn {
  event(event: JsonObject, text: string): void;
  fail(error: Error): void;
}

/** One socket to the upstream's `/responses`. It gives each turn's events the form that they have over HTTP. */
export class UpstreamSocket {
  readonly #turns = new Map<string, Turn>();

  private constructor(
    private readonly socket: WebSocket,
    onUnrequested: OnUnrequested,
  ) {
    socket.addEventListener("message", ({ data }) => {
      const event = asObject(parseJson(String(data)));
      const turn = event && this.#turnOf(event);
      if (!turn) return onUnrequested(String(data), laneOf(event?.stream_id));
      // The lane belongs to this connection, not to the recording.
      turn.event(event, "stream_id" in event ? JSON.stringify(omit(event, ["stream_id"])) : String(data));
    });
    socket.addEventListener("close", () => {
      for (const turn of this.#turns.values()) turn.fail(new Error("the upstream closed its WebSocket"));
    });
  }

  /** Resolves to nothing when the upstream does not take the upgrade. */
  static async connect(
    upstreams: Upstreams,
    url: URL,
    clientHeaders: IncomingHttpHeaders,
    onUnrequested: OnUnrequested,
    closed: AbortSignal,
  ): Promise<UpstreamSocket | undefined> {
    const [{ WebSocket }, dispatcher] = await Promise.all([import("undici"), upstreams.dispatcher()]);
    const headers = Object.entries(upstreams.headersFor(clientHeaders)).map(
      ([name, value]): [string, string] => [name, String(value)],
    );
    const socket = new WebSocket(url, { dispatcher, headers });
    const connected = new UpstreamSocket(socket, onUnrequested);
    return new Promise((resolve) => {
      const close = (): void => socket.close();
      socket.addEventListener("open", () => resolve(connected));
      socket.addEventListener("error", () => resolve(undefined));
      socket.addEventListener("close", () => closed.removeEventListener("abort", close));
      if (closed.aborted) close();
      else closed.addEventListener("abort", close);
    });
  }

  /** A server that knows nothing of lanes, or an error about the whole connection, names none. */
  #turnOf({ stream_id }: JsonObject): Turn | undefined {
    const [oldest] = this.#turns.values();
    return this.#turns.get(laneOf(stream_id)) ?? (stream_id == null ? oldest : undefined);
  }

  get isOpen(): boolean {
    return this.socket.readyState === this.socket.OPEN;
  }

  send(text: string): void {
    this.socket.send(text);
  }

  turn(text: string, streamId: Json | undefined, signal: AbortSignal): Promise<LiveReply> {
    signal.throwIfAborted();
    const lane = laneOf(streamId);
    return new Promise((resolve, reject) => {
      let body: Readable | undefined;
      const turn: Turn = {
        event: (event, data) => {
          if (isTerminalEvent(event)) this.#turns.delete(lane);
          // A turn refused outright is what HTTP answers with a status.
          if (!body && event.type === "error") {
            return resolve({
              status: statusOfRefusal(event),
              headers: { "content-type": "application/json" },
              body: [Buffer.from(data)],
            });
          }
          body ??= new Readable({ read() {} }).on("error", () => {});
          resolve({ status: 200, headers: { "content-type": "text/event-stream; charset=utf-8" }, body });
          body.push(formatFrame(asString(event.type), data));
          if (isTerminalEvent(event)) body.push(null);
        },
        fail: (error) => {
          this.#turns.delete(lane);
          reject(error);
          // What has arrived is read first.
          setImmediate(() => body?.destroy(error));
        },
      };
      this.#turns.set(lane, turn);
      signal.addEventListener("abort", () => {
        if (this.#turns.get(lane) !== turn) return;
        turn.fail(new Error("the turn was abandoned"));
        // Closing is the only way to stop a response, and its late events must not reach the next turn.
        this.socket.close();
      });
      this.send(text);
    });
  }
}
