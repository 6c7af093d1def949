import { createContext } from "preact";
import { useContext, useEffect, useState } from "preact/hooks";
import { queryOf } from "./route.js";

type Query = Record<string, string | number | undefined>;

/** Relative, because a token arrives as a prefix of the page's own path. */
export const apiUrl = (name: string, query: Query = {}): string => `viewer/${name}?${queryOf(query)}`;

export async function request(url: string, signal?: AbortSignal): Promise<Response> {
  const response = await fetch(url, { signal }).catch(() => {
    throw new Error("respool does not answer. Start it again, then press r.");
  });
  if (response.ok) return response;
  const body: { error: { message: string } } = await response.json();
  throw new Error(body.error.message);
}

/** The time at which the recordings may last have changed. */
export const Revision = createContext(0);

export interface Fetched<T> {
  value?: T;
  error?: string;
  /** `value` still belongs to the previous URL. */
  outdated?: boolean;
}

export function useApi<T>(name: string, query: Query = {}): Fetched<T> {
  const url = apiUrl(name, query);
  const revision = useContext(Revision);
  const [fetched, setFetched] = useState<Fetched<T> & { url?: string }>({});
  useEffect(() => {
    const stop = new AbortController();
    const keep = (result: Fetched<T>): void => {
      if (!stop.signal.aborted) setFetched({ ...result, url });
    };
    request(`${url}&revision=${revision}`, stop.signal)
      .then(async (response) => keep({ value: await response.json() }))
      .catch((error: Error) => keep({ error: error.message }));
    return () => stop.abort();
  }, [url, revision]);
  return { ...fetched, outdated: fetched.url !== url };
}
