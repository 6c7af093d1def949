/**
 * A request does not hold all that the proxy needs to send it on: a token names no region, and a signature for the
 * proxy's address is worthless at Bedrock's. So each BedrockRuntimeClient tells the proxy its region and its secret key.
 * It also names the test that it works for, which nothing else does for HTTP/2.
 */
export function equipBedrockClients(load: NodeJS.Require): void {
  type Request = {
    protocol: string;
    hostname: string;
    port?: number;
    path: string;
    headers: Record<string, string>;
  };
  type Handler = (args: { request: Request }) => Promise<unknown>;
  interface Options {
    region?: unknown;
    credentials?: unknown;
    authSchemePreference?: unknown;
  }
  interface Client {
    config: {
      region(): Promise<string>;
      credentials(): Promise<{ secretAccessKey: string }>;
      requestHandler: { metadata?: { handlerProtocol?: string } };
    };
    middlewareStack: { add(middleware: (next: Handler) => Handler, options: object): void };
    send(...args: unknown[]): unknown;
  }
  type ClientClass = { new (options?: Options): Client; prototype: Client };
  type Loaded = { filename?: string; exports: Record<string, ClientClass | undefined> };
  // Vitest's `vm` pools have a loader of their own, which only their `require` gives.
  const Module = load("node:module") as {
    prototype: { _compile(this: Loaded, ...args: unknown[]): unknown };
    _cache: Record<string, Loaded>;
  };
  const mark = Symbol.for("respool.bedrock");
  const isNew = (object: object): boolean => !Object.hasOwn(object, mark) && Reflect.set(object, mark, true);
  if (!isNew(Module)) return;

  async function headersFor({ protocol, hostname, port, path, headers }: Request, { config }: Client) {
    const origin = `${protocol}//${hostname}:${port}`;
    const isForProxy = process.env.AWS_ENDPOINT_URL_BEDROCK_RUNTIME?.startsWith(`${origin}/`);
    if (!isForProxy || !path.includes("/u/bedrock/")) return headers;
    const told: Request["headers"] = { ...headers, "x-respool-region": await config.region() };
    // The secret key never leaves this machine.
    if (headers.authorization?.startsWith("AWS4") && /^(127\.[\d.]+|localhost|\[?::1\]?)$/.test(hostname))
      told["x-respool-secret-access-key"] = (await config.credentials()).secretAccessKey;
    if (config.requestHandler.metadata?.handlerProtocol === "h2")
      process
        .getBuiltinModule("node:diagnostics_channel")
        .channel("respool:request")
        .publish({ origin, headers: told });
    return told;
  }

  function forReplay(Plain: ClientClass, options: Options = {}): Options {
    const { AWS_ENDPOINT_URL_BEDROCK_RUNTIME: endpoint, AWS_BEARER_TOKEN_BEDROCK: token } = process.env;
    if (!endpoint?.includes("/u/bedrock")) return options;
    let found: Promise<string> | undefined;
    // A replay needs no region. The proxy refuses to send a call to this one.
    const region = (): Promise<string> =>
      (found ??= new Plain(options).config.region().catch(() => "no-region-1"));
    // The SDK prefers any token, even a placeholder, to the keys that the app gave it.
    const hasOwnKeys = typeof options.credentials === "object" && token?.startsWith("respool-");
    return {
      ...options,
      region: options.region ?? region,
      ...(hasOwnKeys && { authSchemePreference: ["sigv4"] }),
    };
  }

  function equip(client: Client): void {
    // This step comes after signing. It changes a copy, so that the app's own middleware and logs see no secret.
    const tell =
      (next: Handler): Handler =>
      async (args) => {
        const headers = await headersFor(args.request, client);
        const request = Object.assign(Object.create(Object.getPrototypeOf(args.request)), args.request, {
          headers,
        });
        return next({ ...args, request });
      };
    client.middlewareStack.add(tell, { step: "deserialize", priority: "low" });
  }

  function watch({ filename, exports }: Loaded): void {
    const prototype =
      filename?.includes("client-bedrock-runtime") && exports?.BedrockRuntimeClient?.prototype;
    if (!prototype || !isNew(prototype)) return;
    const { send } = prototype;
    prototype.send = function (this: Client, ...args) {
      if (isNew(this)) equip(this);
      return send.apply(this, args);
    };
    const construct = (Plain: ClientClass, [options]: Options[], made: NewableFunction): Client =>
      Reflect.construct(Plain, [forReplay(Plain, options)], made);
    for (const name of ["BedrockRuntimeClient", "BedrockRuntime"])
      if (exports[name]) Reflect.set(exports, name, new Proxy(exports[name], { construct }));
  }

  const { _compile } = Module.prototype;
  Module.prototype._compile = function (...args) {
    const result = _compile.apply(this, args);
    watch(this);
    return result;
  };
  Object.values(Module._cache).forEach(watch);
}

/**
 * The AI SDK's provider has no hook through which it could tell its region or its key. Without an endpoint it puts its
 * region in the URL and signs for that, so its calls can be diverted and then sent on as they are.
 */
export function hideEndpointFromAiSdk(): void {
  const mark = Symbol.for("respool.bedrock");
  if (Reflect.get(process.env, mark)) return;
  const isAskedByAiSdk = (env: NodeJS.ProcessEnv): boolean =>
    !env.AWS_ENDPOINT_URL &&
    Boolean(env.AWS_ENDPOINT_URL_BEDROCK_RUNTIME?.includes("/u/bedrock")) &&
    /load\w*Setting\b.*\n.*@ai-sdk[\\/]amazon-bedrock/.test(new Error().stack ?? "");
  process.env = new Proxy(process.env, {
    get(env, name) {
      if (name === mark) return true;
      if (name === "AWS_ENDPOINT_URL_BEDROCK_RUNTIME" && isAskedByAiSdk(env)) return undefined;
      // A replay needs no region. The proxy refuses to send a call to this one.
      if (name === "AWS_REGION" && !env.AWS_REGION && isAskedByAiSdk(env)) return "no-region-1";
      return Reflect.get(env, name);
    },
    // By default a write would define a property, which the real environment refuses.
    set: (env, name, value) => Reflect.set(env, name, value),
  });
}
