import { groupBy } from "../core/collections.js";
import type { Dialect } from "../core/dialect.js";
import { type Entry, type HttpEntry, httpRecordingOf } from "../core/recording.js";
import { type Item, type SessionSteps, type Step, timedSteps } from "../core/turn.js";
import { dialectOf } from "../dialects/index.js";
import { type FingerprintedStep, fingerprinted } from "./likeness.js";

/** Puts in each reference's place the item that it points at, where the session shows that. */
function resolveReferences(steps: FingerprintedStep[], listed: Item[]): void {
  const known = new Map(listed.map((item) => [item.id, item]));
  for (const { input, output } of steps) {
    for (const { item } of [...input, ...output])
      if (item.id && item.kind !== "reference") known.set(item.id, item);
  }
  for (const step of steps) {
    step.input = step.input.map((sent) => {
      const target = sent.item.kind === "reference" && sent.item.id ? known.get(sent.item.id) : undefined;
      return target ? fingerprinted({ ...target, origin: "input" }) : sent;
    });
  }
}

/** An app that sends its own history may keep a copy in a `conv_…`, which is then no second conversation. */
function dropCopies(steps: FingerprintedStep[]): void {
  const turns = steps.filter(({ turn }) => turn);
  const used = new Set(turns.map(({ conversationId }) => conversationId));
  const copies = steps.filter(({ turn, conversationId }) => !turn && !used.has(conversationId));
  if (copies.length === 0) return;
  const seen = new Set(
    turns.flatMap(({ input, output }) => [...input, ...output].map(({ fingerprint }) => fingerprint)),
  );
  for (const step of copies) step.input = step.input.filter(({ fingerprint }) => !seen.has(fingerprint));
}

/** Links the turn after stubs to the one before them. A run's capture has the stubs themselves. */
function bridgeStubs(steps: FingerprintedStep[]): void {
  const held = new Set(steps.map(({ turn }) => turn?.responseId));
  for (const step of steps) {
    const recording = step.entry?.recording;
    const { stub, beforeStubs } = (recording?.kind === "http" && recording.conversation) || {};
    if (!stub || held.has(stub)) continue;
    step.missingStubId = stub;
    step.previousId = beforeStubs ?? step.previousId;
  }
}

/** A traced call may have left its history to the provider, without the trace saying under which id. */
function followTraces(steps: FingerprintedStep[]): void {
  for (const step of steps) step.previousId ??= httpRecordingOf(step.entry)?.traced?.follows;
}

/** A call in the background is one turn, in the state that the last poll showed. */
function readEach({ reader }: Dialect, entries: HttpEntry[]): SessionSteps {
  const polls = entries.filter(
    ({ recording: { request, response } }) => request.method !== "DELETE" && response.status < 400,
  );
  const lastPolls = new Map(polls.map((poll) => [reader.links?.(poll.recording).read, poll]));
  const steps = entries.map((entry): [Entry, Step[]] => {
    const began = reader.links?.(entry.recording).began;
    const last = (began && lastPolls.get(began)) || entry;
    const reading = reader.readTurn({ request: entry.recording.request, response: last.recording.response });
    return [entry, reading.isDialogue ? timedSteps(reading, entry, last) : []];
  });
  return { steps: new Map(steps), listed: [] };
}

export const withFingerprints = (step: Step): FingerprintedStep => ({
  ...step,
  input: step.input.map(fingerprinted),
  output: step.output.map(fingerprinted),
});

/** What each exchange adds to some conversation, in the order of the entries. */
export function readSteps(entries: Entry[]): FingerprintedStep[] {
  const http = entries.filter((entry): entry is HttpEntry => entry.recording.kind === "http");
  const read = [...groupBy(http, ({ recording }) => dialectOf(recording.request))].map(
    ([dialect, own]) => dialect.reader.readSteps?.(own) ?? readEach(dialect, own),
  );
  const byEntry = new Map(read.flatMap(({ steps }) => [...steps]));
  const steps = http.flatMap(
    (entry) => byEntry.get(entry)?.map((step) => withFingerprints({ ...step, entry })) ?? [],
  );
  resolveReferences(
    steps,
    read.flatMap(({ listed }) => listed),
  );
  dropCopies(steps);
  bridgeStubs(steps);
  followTraces(steps);
  return steps;
}
