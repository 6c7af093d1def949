// Lists of hosts, as `intercept` and `passThrough` take them.

export const isLoopback = (host: string): boolean =>
  /^(localhost|127(\.\d{1,3}){3}|::1|\[::1\])$/i.test(host);

/** As `isLoopback`, and also the other names by which a client reaches a server beside it. */
export const isThisMachine = (host: string): boolean =>
  isLoopback(host) || /^(0\.0\.0\.0|\[::\]|(.+\.)?localhost\.?)$/i.test(host);

export const portOf = (url: URL): number => Number(url.port) || (url.protocol === "https:" ? 443 : 80);

/** Returns the host as a socket takes it, so an IPv6 address has no brackets. */
export const bareHost = (url: URL): string => url.hostname.replace(/^\[|\]$/g, "");

/** Returns nothing unless `authority` is just a host, with or without a port. */
export function urlOfAuthority(scheme: "http" | "https", authority: string): URL | undefined {
  const text = `${scheme}://${authority}`;
  return /^[^\s/\\@?#]+$/.test(authority) && URL.canParse(text) ? new URL(text) : undefined;
}

interface HostPattern {
  /** `*`, `*.example.com`, or one host as a URL spells it. */
  name: string;
  /** A pattern without a port matches every port. */
  port?: number;
}

export function parseHostPattern(text: string): HostPattern | undefined {
  const [, name = "", port] = /^(\*|(?:\*\.)?[^*:,]+|\[.+\])(?::(\d+))?$/.exec(text) ?? [];
  const url = urlOfAuthority("http", port ? `${name}:${port}` : name);
  return url && { name: url.hostname, port: port ? Number(port) : undefined };
}

function coversHost({ name }: HostPattern, hostname: string): boolean {
  // A suite's own servers and databases are not what `*` is meant for.
  if (name === "*") return !isLoopback(hostname);
  const host = hostname.replace(/\.$/, "");
  if (name.startsWith("*.")) return host.endsWith(name.slice(1));
  return name === host;
}

const patternsCovering = (patterns: readonly string[] | undefined, url: URL): HostPattern[] =>
  (patterns ?? [])
    .flatMap((text) => parseHostPattern(text) ?? [])
    .filter((pattern) => coversHost(pattern, url.hostname) && (pattern.port ?? portOf(url)) === portOf(url));

export const isListed = (patterns: readonly string[] | undefined, url: URL): boolean =>
  patternsCovering(patterns, url).length > 0;

/** The widest entry of the form `*.example.com` that covers a URL, if one does. */
export const domainListedFor = (patterns: readonly string[] | undefined, url: URL): string | undefined =>
  patternsCovering(patterns, url)
    .map(({ name }) => name)
    .filter((name) => name.startsWith("*."))
    .sort((a, b) => a.length - b.length)[0];

/** Says which hosts the proxy intercepts, and which it leaves alone in every mode. */
export interface HostLists {
  /** Hosts whose calls are recorded whatever URL the app holds: `api.example.com`, `*.example.com`, `localhost:8080`. */
  intercept?: readonly string[];
  /** Hosts that are never read, and that may be reached even in `strict`. */
  passThrough?: readonly string[];
}

export const isIntercepted = ({ intercept, passThrough }: HostLists, url: URL): boolean =>
  isListed(intercept, url) && !isListed(passThrough, url);
