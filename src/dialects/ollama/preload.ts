/**
 * Ollama's JavaScript client reads no variable, and calls `fetch` with port 11434 of this machine. So this leads those
 * requests to where OLLAMA_HOST says, for as long as that is a proxy.
 */
export function divertOllamaClients(): void {
  const mark = Symbol.for("respool.ollama");
  const original = globalThis.fetch;
  if (Reflect.has(original, mark)) return;
  const usual = /^http:\/\/(127\.0\.0\.1|localhost|0\.0\.0\.0|\[::1\]):11434(?=\/|$)/;
  const diverting: typeof fetch = (input, init) => {
    const { OLLAMA_HOST = "", RESPOOL_INTERCEPT = "" } = process.env;
    const isRequest = typeof input === "object" && "url" in input;
    const url = isRequest ? input.url : `${input}`;
    // An intercepted call comes to the proxy by itself.
    if (
      !usual.test(url) ||
      !OLLAMA_HOST.endsWith("/u/ollama") ||
      RESPOOL_INTERCEPT.includes(new URL(url).host)
    )
      return original(input, init);
    const diverted = url.replace(usual, () => OLLAMA_HOST);
    return original(isRequest ? new Request(diverted, input) : diverted, init);
  };
  globalThis.fetch = Object.assign(diverting, original, { [mark]: true });
}
