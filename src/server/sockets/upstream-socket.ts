import { Readable } from "node:stream";
import type { WebSocket } from "undici";
import type { LiveReply } from "../../core/http/exchange.js";
import { asObject, type Json, type JsonObject, omit, parseJson } from "../../core/json/values.js";
import { responsesSocket } from "../../dialects/responses/socket.js";

export const laneOf = (laneId: Json | undefined): string => JSON.stringify(laneId ?? null);

/** Gets what the upstream sends outside any turn. */
export type OnUnrequested = (text: string, lane: string) => void;

interface OpenTurn {
  /** False when the event is no part of the turn. */
  take(event: JsonObject, text: string): boolean;
  fail(error: Error): void;
}

/** One socket to the upstream. It gives each turn's events the form that they have over HTTP. */
export class UpstreamSocket {
  readonly #turns = new Map<string, OpenTurn>();
  /** Lanes whose last turn ended without its afterword. Should that come late, it is not the next turn's. */
  readonly #owedAfterword = new Set<string>();

  constructor(
    private readonly socket: WebSocket,
    onUnrequested: OnUnrequested,
  ) {
    socket.addEventListener("message", ({ data }) => {
      const event = asObject(parseJson(String(data)));
      // The lane belongs to this connection, not to the recording.
      const text =
        event && responsesSocket.laneField in event
          ? JSON.stringify(omit(event, [responsesSocket.laneField]))
          : String(data);
      if (event && this.#turnOf(event)?.take(event, text)) return;
      onUnrequested(String(data), laneOf(event?.[responsesSocket.laneField]));
    });
    socket.addEventListener("close", () => {
      for (const turn of this.#turns.values()) turn.fail(new Error("the upstream closed its WebSocket"));
    });
  }

  /** A server that knows nothing of lanes, or an error about the whole connection, names none. */
  #turnOf(event: JsonObject): OpenTurn | undefined {
    const laneId = event[responsesSocket.laneField];
    const [oldest] = this.#turns.values();
    return this.#turns.get(laneOf(laneId)) ?? (laneId == null ? oldest : undefined);
  }

  get isOpen(): boolean {
    return this.socket.readyState === this.socket.OPEN;
  }

  send(text: string): void {
    this.socket.send(text);
  }

  turn(text: string, laneId: Json | undefined, signal: AbortSignal): Promise<LiveReply> {
    signal.throwIfAborted();
    const lane = laneOf(laneId);
    return new Promise((resolve, reject) => {
      let body: Readable | undefined;
      /** An error that waits for its afterword, so that the two are judged and stored together. */
      let held: { event: JsonObject; data: string; timer: NodeJS.Timeout } | undefined;
      const stream = (frames: string): void => {
        body ??= new Readable({ read() {} }).on("error", () => {});
        resolve({ status: 200, headers: { "content-type": "text/event-stream; charset=utf-8" }, body });
        body.push(frames);
      };
      const end = (event: JsonObject, data: string, afterword = ""): void => {
        clearTimeout(held?.timer);
        this.#turns.delete(lane);
        // A turn refused outright is what HTTP answers with a status.
        const status = !body && !afterword && responsesSocket.refusalStatus(event);
        if (status) {
          resolve({
            status,
            headers: { "content-type": "application/json" },
            body: [Buffer.from(data)],
          });
          return;
        }
        if (held && !afterword) this.#owedAfterword.add(lane);
        stream(responsesSocket.asFrame(event, data) + afterword);
        body?.push(null);
      };
      const turn: OpenTurn = {
        take: (event, data) => {
          const isAfterword = responsesSocket.isAfterword(event);
          if (held) {
            end(held.event, held.data, isAfterword ? responsesSocket.asFrame(event, data) : "");
            return isAfterword;
          }
          if (this.#owedAfterword.delete(lane) && isAfterword) return false;
          const waitMs = responsesSocket.afterwordWaitMs(event, !body);
          if (waitMs > 0) held = { event, data, timer: setTimeout(end, waitMs, event, data) };
          else if (responsesSocket.endsTurn(event)) end(event, data);
          else stream(responsesSocket.asFrame(event, data));
          return true;
        },
        fail: (error) => {
          if (held) return end(held.event, held.data);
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
