import { createContext } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import type { Views } from "../routes.js";
import { type Fields, queryOf } from "./route.js";

/** Relative, because a token arrives as a prefix of the page's own path. */
export const apiUrl = (name: keyof Views, query: Fields<string> = {}): string =>
  `viewer/${name}?${queryOf(query)}`;

export class NoAnswer extends Error {}

export async function request(url: string, signal?: AbortSignal): Promise<Response> {
  const response = await fetch(url, { signal }).catch(() => {
    throw new NoAnswer("respool does not answer. Start it again, and this page will follow.");
  });
  if (response.ok) return response;
  const body: { error: { message: string } } = await response.json();
  throw new Error(body.error.message);
}

/** Changes whenever anything that the page shows may have. */
export const Revision = createContext("");

export interface Fetched<T> {
  value?: T;
  error?: string;
  /** `value` still belongs to the previous URL. */
  outdated?: boolean;
}

export function useApi<Name extends keyof Views>(
  name: Name,
  query: Fields<string> = {},
): Fetched<Views[Name]> {
  const url = apiUrl(name, query);
  const revision = useContext(Revision);
  const [fetched, setFetched] = useState<Fetched<Views[Name]> & { url?: string; revision?: string }>({});
  const pending = useRef<{ url: string; stop: AbortController }>(undefined);
  useEffect(() => () => pending.current?.stop.abort(), []);
  useEffect(() => {
    // A newer revision waits its turn. A folder that changes faster than it is read would never be shown otherwise.
    if (pending.current?.url === url) return;
    pending.current?.stop.abort();
    pending.current = undefined;
    if (fetched.url === url && fetched.revision === revision) return;
    const stop = new AbortController();
    pending.current = { url, stop };
    const keep = (result: Fetched<Views[Name]>): void => {
      if (stop.signal.aborted) return;
      pending.current = undefined;
      setFetched({ ...result, url, revision });
    };
    request(`${url}&revision=${revision}`, stop.signal)
      .then(async (response) => keep({ value: await response.json() }))
      .catch((error: Error) => {
        // What is on the page stays there while the server is away, and the sidebar says that it is.
        const stays = error instanceof NoAnswer && fetched.url === url && fetched.value !== undefined;
        keep(stays ? { value: fetched.value } : { error: error.message });
      });
  }, [url, revision, fetched]);
  return { ...fetched, outdated: fetched.url !== url };
}
