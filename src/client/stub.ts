import { messageOf, RespoolError } from "../core/errors.js";
import type { KeyRequest } from "../matching/rules.js";
import type { Verdict } from "../runs/stub-callback.js";
import { currentRun } from "./current-run.js";
import { callProxy } from "./proxy.js";

/** What a model is to say. Each provider's form is made from it. */
export interface StubReply {
  text?: string;
  /** Sent as the text. */
  json?: unknown;
  refusal?: string;
  reasoning?: string;
  /** An `input` that is a string is sent as it is, so it may be broken JSON. */
  toolCalls?: readonly { name: string; input?: unknown }[];
  /** The reply ends as it would at the token limit. */
  truncated?: boolean;
  /** An HTTP error, in place of all the rest. */
  error?: { status: number; message: string };
}

export interface StubOptions {
  /** Text that the request's body holds, or a callback. Default: the next call to a model. */
  when?: string | ((request: KeyRequest) => unknown);
  /** How many calls it must answer. Default: 1. `Infinity` is one or more. */
  times?: number;
}

async function runUrl(): Promise<string> {
  const run = await currentRun();
  if (run) return run.testRun ? `${run.testRun.proxy}/r/${run.testRun.id}` : run.url;
  throw new RespoolError(
    "no_proxy",
    "stub() found no proxy, so the call would go live. Add respool() to the plugins in vitest.config.ts, or start with: npx respool run -- <your command>",
  );
}

async function answerQuestions(
  proxy: string,
  id: string,
  when: (request: KeyRequest) => unknown,
): Promise<void> {
  for (let verdict: Verdict = {}; ; ) {
    const { request } = await callProxy<{ request?: KeyRequest }>(proxy, `stubs/${id}`, verdict, "unref");
    if (!request) return;
    try {
      verdict = { fits: Boolean(await when(request)) };
    } catch (error) {
      verdict = { error: messageOf(error) };
    }
  }
}

/** Stubs reach the proxy in the order in which they were written, also under `Promise.all`. */
let lastSent: Promise<unknown> = Promise.resolve();

/** Answers a model call of the running test with a written reply. Await it before the call. */
export async function stub(reply: StubReply, { when, times, ...unknown }: StubOptions = {}): Promise<void> {
  const callback = typeof when === "function" ? when : undefined;
  const body = {
    // So that a misspelt option is refused.
    ...unknown,
    reply,
    ...(callback ? { callback: true } : { when }),
    times: times === Number.POSITIVE_INFINITY ? "unlimited" : times,
  };
  const sent = Promise.all([runUrl(), lastSent]).then(async ([proxy]) => {
    const { id } = await callProxy<{ id: string }>(proxy, "stubs", body);
    // A proxy that gets no verdict fails the run, and one that is gone needs none.
    if (callback) answerQuestions(proxy, id, callback).catch(() => undefined);
  });
  lastSent = sent.catch(() => undefined);
  return sent;
}
