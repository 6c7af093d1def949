import type { Provider } from "../../core/provider.js";
import { spareOllamaCommand } from "./command.js";
import { ollama } from "./index.js";

const PORT = 11434;

/** A server listens on all addresses with these, and its clients reach it on loopback. */
const LOOPBACK_FOR = new Map([
  ["", "127.0.0.1"],
  ["0.0.0.0", "127.0.0.1"],
  ["[::]", "[::1]"],
]);

/** Reads OLLAMA_HOST as Ollama does. Only without a scheme is its own port the default. */
function readHost(value: string): string {
  const text = value.replace(/^["'\s]+|["'\s]+$/g, "").replace(/^ollama\.com$/, "https://$&");
  const [, scheme, authority = "", path = ""] = /^(?:(\w+):\/\/)?([^/]*)(.*)$/s.exec(text) ?? [];
  const isBareIpv6 = /^[\da-f]*:[\da-f:]*:[\da-f]*$/i.test(authority);
  const [, host = "", port] = isBareIpv6
    ? ["", `[${authority}]`]
    : (/^(.*?)(?::(\d+))?$/s.exec(authority) ?? []);
  const chosenPort = port ?? (scheme ? undefined : PORT);
  return `${scheme ?? "http"}://${LOOPBACK_FOR.get(host) ?? host}${chosenPort ? `:${chosenPort}` : ""}${path}`;
}

export const ollamaProvider: Provider = {
  name: "ollama",
  dialects: [ollama],
  signs: { variables: [], packages: ["ollama"] },
  urlVariable: "OLLAMA_HOST",
  readUrl: readHost,
  defaultUrl: `http://127.0.0.1:${PORT}`,
  hosts: /^(ollama\.com|(localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\]):11434)$/,
  prefix: /^(\/v1(?=\/))?/,
  apiPath: /\/v1$/,
  unversioned: /^\/(api\/|$)/,
  keyVariables: ["OLLAMA_API_KEY"],
  needsNoKey: true,
  placeholders: () => [],
  appVariables: spareOllamaCommand,
  fetchedAt: /^http:\/\/(127\.0\.0\.1|localhost|0\.0\.0\.0|\[::1\]):11434(?=\/|$)/,
};
