import { useEffect, useState } from "preact/hooks";

const FIELDS = [
  "view",
  "session",
  "conversation",
  "file",
  "part",
  "from",
  "offset",
  "filter",
  "miss",
  "at",
  "q",
  "evaluation",
  "row",
  "model",
  "only",
  "find",
] as const;

/** All that the page shows. It lives in the URL's fragment, so every view can be linked to. */
export type Route = Partial<Record<(typeof FIELDS)[number], string>>;

export type SessionRoute = Route & { session: string };

export function currentRoute(): Route {
  const given = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(FIELDS.flatMap((field) => (given.get(field) ? [[field, given.get(field)]] : [])));
}

/** The fields to write into an address. One that is empty or 0 is left out. */
export type Fields<Name extends string = keyof Route> = Partial<Record<Name, string | number>>;

export function queryOf(fields: Fields<string>): string {
  const given = Object.entries(fields).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return new URLSearchParams(given).toString().replaceAll("%2F", "/");
}

/** A link keeps the current search. */
export const hrefTo = (route: Fields): string => `#${queryOf({ ...route, ...searchOf(route) })}`;
const searchOf = (route: Fields): Route => ("q" in route ? {} : { q: currentRoute().q });

export const hrefWith = (change: Fields): string => hrefTo({ ...currentRoute(), ...change });

/** For typing, which should not fill the browser's history. */
export function amendRoute(change: Route): void {
  history.replaceState(null, "", hrefWith(change));
  dispatchEvent(new HashChangeEvent("hashchange"));
}

export function useRoute(): Route {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    const update = (): void => setRoute(currentRoute());
    update();
    addEventListener("hashchange", update);
    return () => removeEventListener("hashchange", update);
  }, []);
  return route;
}
