import type { Settings } from "../../config/settings.js";

/** Cassettes made before a team moved to a gateway still name it. */
const OPENAI = "https://api.openai.com/v1";

export interface Destination {
  upstream?: string;
  /** From `/v1` on, with the query, as the app would send it to the proxy. */
  target: string;
}

/** The upstream that a URL belongs to. Where two share a host, the longer path wins. */
export function destinationOf(
  url: URL,
  { upstream, upstreams = {} }: Pick<Settings, "upstream" | "upstreams">,
): Destination | undefined {
  const bases: [string | undefined, string][] = [
    [undefined, upstream],
    ...Object.entries(upstreams),
    [undefined, OPENAI],
  ];
  const [match] = bases
    .map(([name, text]) => ({ name, base: new URL(text), prefix: new URL(text).pathname.replace(/\/$/, "") }))
    .filter(({ base, prefix }) => base.origin === url.origin && url.pathname.startsWith(`${prefix}/`))
    .sort((a, b) => b.prefix.length - a.prefix.length);
  if (!match) return undefined;
  // The proxy adds the upstream's own parameters, so the app does not send them.
  const query = new URLSearchParams(
    [...url.searchParams].filter(([name]) => !match.base.searchParams.has(name)),
  );
  const path = `/v1${url.pathname.slice(match.prefix.length)}`;
  return { upstream: match.name, target: query.size ? `${path}?${query}` : path };
}
