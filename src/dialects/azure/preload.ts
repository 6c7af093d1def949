/**
 * JavaScript's AzureOpenAI prefers OPENAI_BASE_URL to its own variable, and throws when it is given an `endpoint` too.
 * Leaving that variable out would send the app's other OpenAI calls past the proxy, so only this constructor is kept from it.
 * A client with an endpoint of its own then works, but goes round the proxy, which is reported.
 */
export function watchAzureClients(): void {
  const mark = Symbol.for("respool.azure");
  if (Reflect.get(process.env, mark)) return;
  const isRouted = (env: NodeJS.ProcessEnv) => env.AZURE_OPENAI_ENDPOINT?.includes("/u/azure");
  const hiding: ProxyHandler<NodeJS.ProcessEnv> = {
    get(env, name) {
      if (name === mark) return true;
      const isHidden =
        name === "OPENAI_BASE_URL" &&
        isRouted(env) &&
        /\bnew _?AzureOpenAI\d* /.test(new Error().stack ?? "");
      return isHidden ? undefined : Reflect.get(env, name);
    },
    // By default a write would define a property, which the real environment refuses.
    set: (env, name, value) => Reflect.set(env, name, value),
  };
  process.env = new Proxy(process.env, hiding);
  // Jest gives each test file a copy of `process`, with this prototype, and then assigns it a new `env`.
  Object.defineProperty(Object.getPrototypeOf(process), "env", {
    configurable: true,
    set(env: NodeJS.ProcessEnv) {
      const value = new Proxy(env, hiding);
      Object.defineProperty(this, "env", { value, writable: true, enumerable: true, configurable: true });
    },
  });

  const reported = new Set<string>();
  process.getBuiltinModule?.("node:diagnostics_channel").subscribe("undici:request:create", (message) => {
    const { origin, path, headers } = (message as { request: Record<string, unknown> }).request;
    const goesRound =
      /^(?!.*\/u\/).*\/openai\/.*[?&]api-version=/.test(`${path}`) &&
      isRouted(process.env) &&
      !process.env.RESPOOL_INTERCEPT_URL &&
      // The proxy may be in this process, and marks its own requests.
      !`${headers}`.includes("1.1 respool-");
    if (!goesRound || reported.has(`${origin}`)) return;
    reported.add(`${origin}`);
    process.stderr.write(
      `respool: A call to ${origin} went round the proxy, so it is live and not recorded. Take the client's endpoint from AZURE_OPENAI_ENDPOINT, or list that host under intercept.\n`,
    );
  });
}
