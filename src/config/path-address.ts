// An MCP client hands its servers PATH and little else. So the address of the proxy and the run travels there too,
// as a last folder that does not exist: /.respool/http/127.0.0.1+4141/r/<run>.

import { delimiter } from "node:path";

const PREFIX = "/.respool/";

/** `url` is the proxy's, without `/v1`. It takes the place of any address that was there. */
export function withAddress(path: string, url: string): string {
  const { protocol, host, pathname } = new URL(url);
  const folder = `${PREFIX}${protocol.slice(0, -1)}/${host.replaceAll(":", "+")}${pathname.replace(/\/$/, "")}`;
  return [...path.split(delimiter).filter((entry) => !entry.startsWith(PREFIX)), folder].join(delimiter);
}

export function addressIn(path = ""): string | undefined {
  const folder = path.split(delimiter).findLast((entry) => entry.startsWith(PREFIX));
  const [protocol, host, ...rest] = folder?.slice(PREFIX.length).split("/") ?? [];
  return host && [`${protocol}://${host.replaceAll("+", ":")}`, ...rest].join("/");
}

/** The variable to lay over `env`, under the name that it has there: Windows writes `Path`. */
export function pathVariable(url: string, env: Record<string, string | undefined>): Record<string, string> {
  const [name, path] = Object.entries(env).find(([name]) => /^(PATH|Path)$/.test(name)) ?? [];
  return name && path ? { [name]: withAddress(path, url) } : {};
}
