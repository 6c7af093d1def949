import { subscribe } from "node:diagnostics_channel";
import { asObject } from "../core/json.js";
import { ownFetch } from "./backend.js";

// Under `respool serve` the app knows only a base URL, which might as well be a local model server or a mock.

const LOOPBACK_BASE =
  /^(http:\/\/(?:127\.0\.0\.1|localhost|\[::1\]):\d+(?:\/t\/[^/]+)?)((?:\/[sr]\/[^/]+)?(?:\/c\/[^/]+)?)(?:\/u\/[^/]+)?\/v1\/?$/;
const verdicts = new Map<string, Promise<boolean>>();
let isWatching = false;

/** `OPENAI_BASE_URL` in parts, when it could be a proxy on this machine. */
export function loopbackBase(): { root: string; session: string } | undefined {
  const [, root, session = ""] = LOOPBACK_BASE.exec(process.env.OPENAI_BASE_URL ?? "") ?? [];
  return root ? { root, session } : undefined;
}

/** A tool usually follows a model's reply, whose headers say who answered. Then the server need not be asked. */
export function watchBaseUrl(): void {
  if (isWatching || !loopbackBase()) return;
  isWatching = true;
  subscribe("undici:request:headers", (message) => {
    const { request, response } = message as {
      request: { origin: string | URL; path: string };
      response: { statusCode: number; headers: unknown };
    };
    const { root } = loopbackBase() ?? {};
    const url = `${String(request.origin).replace(/\/$/, "")}${request.path}`;
    if (!root || !url.startsWith(`${process.env.OPENAI_BASE_URL}`) || !Array.isArray(response.headers))
      return;
    // Not every error of the proxy's carries the header.
    if (response.statusCode !== 200) return;
    verdicts.set(root, Promise.resolve(response.headers.some((field) => String(field) === "x-respool")));
  });
}

export function isRespool(root: string): Promise<boolean> {
  const verdict =
    verdicts.get(root) ??
    ownFetch(`${root}/_respool/health`, { signal: AbortSignal.timeout(10_000) }).then(
      async (reply) => asObject(await reply.json().catch(() => undefined))?.respool !== undefined,
      () => !verdicts.delete(root),
    );
  verdicts.set(root, verdict);
  return verdict;
}
