import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { kindOfError, messageOf, RespoolError } from "../../core/errors.js";
import { plural } from "../../core/printable.js";
import { preciseNow } from "../../core/system/clock.js";
import { linksOf, recordedSpending } from "../../dialects/index.js";
import { type PersonalData, personalDataOf } from "../../redaction/personal-data/index.js";
import type { Scrubber } from "../../redaction/scrubber.js";
import type { Content } from "../../runs/call.js";
import { perRun, type Run } from "../../runs/run.js";
import { listed, listedLine } from "../../store/catalog/listing.js";
import { capturedName } from "../../store/names.js";
import type { SessionStore } from "../../store/store.js";

/** A call that has ended, before any of it is scrubbed. */
interface EndedCall {
  /** From `preciseNow`, so that calls of one millisecond keep their order. */
  startedAt: number;
  tag?: string;
  /** The memory that it holds until it is written. */
  bytes: number;
  /** What to store of it. This may throw, which loses the capture and nothing else. */
  content(scrubber: Scrubber, personalData: PersonalData): Promise<Content>;
}

const MAX_PENDING_BYTES = 64 * 1024 * 1024;
/** What a call holds beside its bodies. */
const OVERHEAD_BYTES = 8 * 1024;
const FLUSH_PATIENCE_MS = 20_000;
const QUIET_MS = 60_000;

/** The bound is one for the process, since its runs share the memory and the thread that writes. */
let pendingBytes = 0;

const fallingBehind = (): RespoolError =>
  new RespoolError(
    "write_failed",
    "Calls arrive faster than they can be written. Check the disk, and sanitize.",
  );

/** Turns a run's ended calls into files, after their callers have been answered. It never throws. */
class Appender {
  written = 0;
  /** A tool's result may show a secret that the next request holds too, so calls are scrubbed in order. */
  readonly #inOrder = pLimit(1);
  readonly #pending = new Set<Promise<void>>();
  readonly #personalData: Promise<PersonalData>;
  #session: SessionStore | undefined;
  /** By the kind of failure: when it was last logged, and how often it has happened since. */
  readonly #logged = new Map<string, { at: number; since: number }>();

  constructor(private readonly run: Run) {
    this.#personalData = personalDataOf(run.engine.settings);
    run.appender = this;
  }

  add(call: EndedCall): void {
    const bytes = call.bytes + OVERHEAD_BYTES;
    // A single call may be over the bound, and is then the only one that waits.
    const hasRoom = pendingBytes === 0 || pendingBytes + bytes <= MAX_PENDING_BYTES;
    if (!hasRoom) return void this.#lose(fallingBehind());
    pendingBytes += bytes;
    const written = this.#write(call)
      .catch((error: unknown) => this.#lose(error))
      .finally(() => {
        pendingBytes -= bytes;
        this.#pending.delete(written);
      });
    this.#pending.add(written);
  }

  /** Waits for what is pending, but not for ever, since a disk may hang. */
  async flush(): Promise<void> {
    if (this.#pending.size === 0) return;
    await Promise.race([Promise.all(this.#pending), sleep(FLUSH_PATIENCE_MS, undefined, { ref: false })]);
    if (this.#pending.size > 0) this.run.log(`Gave up waiting for ${plural(this.#pending.size, "capture")}.`);
  }

  /** Logs a kind of failure at most once a minute, since it may last for days. */
  async warn(heading: string, error: unknown): Promise<void> {
    const { code } = kindOfError(error);
    const last = this.#logged.get(code);
    if (last && Date.now() - last.at < QUIET_MS) return void last.since++;
    this.#logged.set(code, { at: Date.now(), since: 0 });
    const repeats = last?.since ? ` (and ${last.since} more since the last such line)` : "";
    this.run.log((await this.#personalData).text(`${heading}${repeats}: ${messageOf(error)}`));
  }

  async #write(call: EndedCall): Promise<void> {
    const { run } = this;
    const durationMs = Math.round(preciseNow() - call.startedAt);
    // The end of the reply leaves first.
    await setImmediate();
    const personalData = await this.#personalData;
    this.#session ??= run.store.session(personalData.text(run.session.name));
    const session = this.#session;
    const recording = await this.#inOrder(async () => {
      const scrubber = run.scrubber.forOneCall();
      const content = await call.content(scrubber, personalData);
      return { ...run.complete(content, call.startedAt, durationMs, scrubber), session: session.name };
    });
    const { journal, prices } = run.account;
    const spending = recordedSpending(recording, prices);
    const links = linksOf(recording);
    // Fetching a reply again repeats its usage, which was paid once.
    if (spending.tokens && !links.read) journal.paid(spending);
    const file = capturedName(call.startedAt);
    const entry = { ...listed(file, recording, links), costUsd: spending.costUsd };
    await session.append(file, recording, listedLine(entry, prices));
    this.written++;
    run.served({
      outcome: "recorded",
      label: entry.kind === "tool" ? `tool ${entry.label}` : entry.label,
      take: { file },
      tag: call.tag,
      status: recording.kind === "http" ? recording.response.status : undefined,
      recording: () => recording,
    });
  }

  #lose(error: unknown): Promise<void> {
    this.run.served({ outcome: "passed", label: "call", notStored: "could not be captured" });
    this.run.account.journal.count("uncaptured");
    return this.warn("A call was served, but not captured", error);
  }
}

export const appenderOf = perRun((run) => new Appender(run));
