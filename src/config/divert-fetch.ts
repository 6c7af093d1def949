/** Holds the URL that a diverted call had. */
export const DIVERTED_HEADER = "x-respool-diverted-from";

/**
 * Some JavaScript clients read no variable, and call `fetch` with their provider's own address. This leads those calls
 * to where `variable` says, for as long as that is the proxy's `route`. It is passed as source text, so it cannot use
 * anything outside itself.
 */
function divertFetch(origins: RegExp, variable: string, route: string, header: string): void {
  const mark = Symbol.for(`respool.fetch${route}`);
  const original = globalThis.fetch;
  if (Reflect.has(original, mark)) return;
  const diverting: typeof fetch = (input, init) => {
    const { [variable]: base = "", RESPOOL_INTERCEPT = "" } = process.env;
    const isRequest = typeof input === "object" && "url" in input;
    const url = isRequest ? input.url : `${input}`;
    // An intercepted call comes to the proxy by itself.
    if (!origins.test(url) || !base.includes(route) || RESPOOL_INTERCEPT.includes(new URL(url).host))
      return original(input, init);
    const diverted = url.replace(origins, () => base);
    const headers = new Headers(init?.headers ?? (isRequest ? input.headers : undefined));
    headers.set(header, new URL(url).href);
    return original(isRequest ? new Request(diverted, input) : diverted, { ...init, headers });
  };
  globalThis.fetch = Object.assign(diverting, original, { [mark]: true });
}

/** The source of a module that diverts the calls to `origins` to the upstream `name`. */
export function divertingSource(origins: RegExp, variable: string, name: string): string {
  const texts = [variable, `/u/${name}`, DIVERTED_HEADER].map((text) => JSON.stringify(text));
  return `(${divertFetch})(${origins}, ${texts.join(", ")})`;
}
