// Tells each child process which run started it, so that a `respool mcp` in it or below it records there.

import type { ChildProcess } from "node:child_process";
import { addressIn, withAddress } from "../config/path-address.js";
import type { Scope } from "./scope.js";

/** Starts a line of a wrapper's input that gives the address for the messages after it. */
export const ADDRESS_LINE = "respool-address ";

/** On Windows each word may come quoted for cmd.exe. */
const STARTS_WRAPPER = /respool\S*\s+[\^"]*mcp[\^"]*\s/;

interface SpawnOptions {
  args?: string[];
  envPairs?: string[];
}

const addressOf = ({ proxy, runId, tag }: Scope): string | undefined =>
  proxy && runId && `${proxy}/r/${runId}${tag ? `/c/${tag}` : ""}`;

/** A server that a hook started is shared by tests, even concurrent ones, and only its caller knows whose a message is. */
function addressMessages({ stdin }: ChildProcess, first: string, currentPlace: () => Scope): void {
  if (!stdin) return;
  const write = stdin.write.bind(stdin) as (...args: unknown[]) => boolean;
  let [last, isAtLineStart] = [first, true];
  stdin.write = (chunk: string | Uint8Array, ...rest: unknown[]): boolean => {
    const address = addressOf(currentPlace()) ?? first;
    if (address !== last && isAtLineStart && /^\{.*"jsonrpc"/s.test(String(chunk))) {
      write(`${ADDRESS_LINE}${address}\n`);
      last = address;
    }
    isAtLineStart = String(chunk).endsWith("\n");
    return write(chunk, ...rest);
  };
}

/** Wraps the step that every asynchronous way to start a process ends in. `process.env` would not do for concurrent tests. */
export function markChildren(currentPlace: () => Scope): true {
  const prototype = process.getBuiltinModule("node:child_process").ChildProcess.prototype as ChildProcess & {
    spawn(options: SpawnOptions): unknown;
  };
  const { spawn } = prototype;
  prototype.spawn = function (this: ChildProcess, options: SpawnOptions): unknown {
    const place = currentPlace();
    const address = addressOf(place);
    const { args = [], envPairs = [] } = options;
    const pair = envPairs.find((pair) => /^(PATH|Path)=./.test(pair));
    const given = addressIn(pair?.slice("PATH=".length));
    // An address that names a run, or another proxy, was put there on purpose.
    if (!address || !pair || (given && given !== place.proxy)) return spawn.call(this, options);
    const marked = pair.slice(0, "PATH=".length) + withAddress(pair.slice("PATH=".length), address);
    const result = spawn.call(this, { ...options, envPairs: envPairs.with(envPairs.indexOf(pair), marked) });
    if (STARTS_WRAPPER.test(args.join(" "))) addressMessages(this, address, currentPlace);
    return result;
  };
  return true;
}
