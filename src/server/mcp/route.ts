import { randomUUID } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { LRUCache } from "lru-cache";
import { backendOf } from "../../client/local-backend.js";
import type { Settings } from "../../config/settings.js";
import { getOrInsert } from "../../core/collections.js";
import { credentialsIn } from "../../core/credentials.js";
import { kindOfError, messageOf, RespoolError } from "../../core/errors.js";
import type { ReplyHeaders } from "../../core/http/exchange.js";
import { omit } from "../../core/json/values.js";
import { countedQuery, frameOf, SESSION_HEADER, statusFor } from "../../dialects/mcp/http.js";
import { errorResponse, isHandshake, type Message, readClientMessage } from "../../dialects/mcp/messages.js";
import { isPing } from "../../dialects/mcp/questions.js";
import { isSubscription } from "../../dialects/mcp/subscriptions.js";
import { callerIn } from "../../dialects/web/caller.js";
import { addressOf } from "../../matching/addresses.js";
import { valuesNamedSecret } from "../../redaction/plain-passwords.js";
import type { Client } from "../../runs/call.js";
import { perRun, type Run } from "../../runs/run.js";
import { type Address, headerOf, runAt } from "../address.js";
import type { ProxyParts } from "../api-route.js";
import { readBody } from "../read-body.js";
import { selfLoop } from "../upstreams.js";
import { McpConnection, ServerMemory } from "./connection.js";
import { HttpLink, HttpRefusal } from "./http-link.js";
import { LiveSession } from "./live-session.js";

/** The reply to one HTTP request: JSON when the response is all there is, and else a stream. */
class Reply {
  readonly headers: ReplyHeaders = {};
  #state: "unsent" | "streaming" | "ended" = "unsent";

  constructor(private readonly client: Client) {}

  open(): void {
    if (this.#state !== "unsent") return;
    this.#state = "streaming";
    this.client.open(200, { ...this.headers, "content-type": "text/event-stream" });
  }

  send(message: Message, status = 200): void {
    if (message.kind !== "response") this.open();
    if (this.#state === "streaming") void this.client.write(Buffer.from(frameOf(message)));
    else
      this.whole(status, { ...this.headers, "content-type": "application/json" }, Buffer.from(message.text));
    if (message.kind === "response") this.end();
  }

  whole(status: number, headers: ReplyHeaders = {}, body: Buffer = Buffer.alloc(0)): void {
    if (this.#state === "unsent") this.client.send(status, headers, body);
    else if (this.#state === "streaming") this.client.end();
    this.#state = "ended";
  }

  end(): void {
    this.whole(202);
  }

  fail(request: Message | undefined, error: unknown): void {
    if (error instanceof HttpRefusal && this.#state === "unsent") {
      this.whole(error.status, omit(error.headers, [SESSION_HEADER]) as ReplyHeaders, error.body);
      return;
    }
    const id = request?.kind === "request" ? request.id : undefined;
    // Clients show the message of an error response, and often not the body of an HTTP error.
    this.send(
      errorResponse(id, `respool: ${messageOf(error)}`),
      id === undefined ? kindOfError(error).status : 200,
    );
  }
}

/** A client with no session connects anew for each request, so the run remembers what it has learned of the server. */
const serverMemories = perRun(() => new Map<string, ServerMemory>());

const backendOfRun = perRun(backendOf);

interface OpenConnection {
  name: string;
  connection: McpConnection;
  /** The client's standing stream. */
  standing?: Reply;
  /** What the server asked before the client had opened that. */
  unsent: Message[];
}

/** Many clients leave without ending their session. */
const MAX_CONNECTIONS = 5000;

/** The credentials among headers and query parameters. A server may repeat even a short one, or the password of a login. */
function secretsIn(fields: [string, string | string[] | undefined][]): string[] {
  // A JWT's caller is its claims, which are no secret.
  const given = valuesNamedSecret(Object.entries(callerIn(fields))).filter((value) => !value.startsWith("{"));
  return [...credentialsIn(fields), ...given.map((value) => value.replace(/^[^:]*:/, ""))];
}

/** The configured MCP servers, each at `/mcp/<name>`. Clients get session ids of ours, never the real server's. */
export class McpRoute {
  readonly #connections = new LRUCache<string, OpenConnection>({ max: MAX_CONNECTIONS, dispose: hangUp });

  constructor(
    private readonly parts: ProxyParts,
    private readonly settings: Pick<Settings, "mcp" | "root">,
  ) {}

  async serve(name: string, request: IncomingMessage, address: Address, client: Client): Promise<void> {
    const reply = new Reply(client);
    const id = headerOf(request, SESSION_HEADER) ?? "";
    const known = this.#connections.get(id);
    // The protocol's way to have a client start a new session.
    if (id && known?.name !== name) return reply.whole(404);
    if (known && request.method === "DELETE") {
      this.#connections.delete(id);
      return reply.whole(200);
    }
    if (known && request.method === "GET") {
      known.standing?.end();
      known.standing = reply;
      reply.open();
      for (const question of known.unsent.splice(0)) reply.send(question);
      return;
    }
    if (request.method !== "POST") return reply.whole(405, { allow: "POST" });

    let message: Message | undefined;
    let opened: OpenConnection | undefined;
    try {
      const run = runAt(this.parts.engine, address);
      const query = new URLSearchParams(/\?.*/s.exec(address.target)?.[0]);
      let url: URL;
      try {
        message = readClientMessage(Buffer.concat(await readBody(request)).toString());
        url = this.#urlOf(name, request, query);
      } catch (error) {
        // Anything else is a client that left in mid-request.
        throw error instanceof RespoolError ? run.fail(error, `MCP server ${name}`) : error;
      }
      const open = known ?? this.#open(run, name, url, query);
      if (!known) opened = open;
      if (opened && isHandshake(message)) {
        const newId = randomUUID();
        this.#connections.set(newId, opened);
        reply.headers[SESSION_HEADER] = newId;
        opened = undefined;
      }
      const received = message;
      await open.connection.receive(received, {
        backend: backendOfRun(run),
        tag: address.tag,
        secrets: secretsIn([...Object.entries(request.headers), ...url.searchParams]),
        headers: request.headers,
        get gone() {
          return client.gone;
        },
        send: (sent) => reply.send(sent, statusFor(received, sent)),
      });
      if (!isSubscription(message)) reply.end();
    } catch (error) {
      if (error instanceof HttpRefusal)
        this.parts.engine.log(`MCP server ${name} answered ${error.status}; passed on and not recorded.`);
      reply.fail(message, error);
    } finally {
      if (opened) hangUp(opened);
    }
  }

  /** Ends the sessions at the real servers. */
  async close(): Promise<void> {
    await Promise.all([...this.#connections.values()].map(({ connection }) => connection.close()));
  }

  /** The real server's URL. A parameter of the client's replaces the configured one of its name. */
  #urlOf(name: string, request: IncomingMessage, query: URLSearchParams): URL {
    if (headerOf(request, "via")?.includes(this.parts.upstreams.via)) throw selfLoop();
    const { mcp: servers = {} } = this.settings;
    const configured = Object.hasOwn(servers, name) && servers[name];
    if (configured) {
      const url = new URL(configured);
      for (const parameter of query.keys()) url.searchParams.delete(parameter);
      for (const parameter of query) url.searchParams.append(...parameter);
      return url;
    }
    const known = Object.keys(servers).join(", ") || "none";
    throw new RespoolError(
      "unknown_upstream",
      `No MCP server is named ${JSON.stringify(name)} (configured: ${known}). Add it to mcp in the config.`,
    );
  }

  #open(run: Run, name: string, url: URL, query: URLSearchParams): OpenConnection {
    const live = new LiveSession(
      (listener) => new HttpLink(url, this.parts.upstreams, listener),
      (message) => {
        if (open.standing) open.standing.send(message);
        else if (message.kind === "request" && !isPing(message)) open.unsent.push(message);
      },
    );
    const open: OpenConnection = {
      name,
      unsent: [],
      connection: new McpConnection(
        { name, root: this.settings.root, query: countedQuery(query), host: addressOf(url, url.pathname) },
        live,
        getOrInsert(serverMemories(run), name, () => new ServerMemory()),
      ),
    };
    return open;
  }
}

function hangUp({ connection, standing }: OpenConnection): void {
  standing?.end();
  void connection.close();
}
