import { createRequire } from "node:module";
import { asObject, isSameJson } from "../core/json/values.js";
import type { Prices } from "../core/prices.js";
import type { Recording } from "../core/recording.js";
import { dialectOf, linksOf, recordedSpending } from "../dialects/index.js";
import { mayHoldPlaceholder } from "../matching/placeholders.js";
import { requestSlug } from "../matching/slug.js";
import type { Secrets } from "../redaction/secrets.js";
import { Catalog } from "../store/catalog.js";
import { installationOf } from "../store/catalog-file.js";
import { FolderStore } from "../store/folder-store.js";
import { redactedStore } from "../store/redacted-store.js";
import { summarizeHttp, summarizeTool } from "./summary.js";

/** The stored summary is out of date once somebody has edited the file. */
const withFreshSummary = (recording: Recording): Recording => ({
  ...recording,
  summary:
    recording.kind === "http"
      ? summarizeHttp(recording.request, recording.response)
      : summarizeTool(recording.toolName, recording.input, recording),
});

/** A file is named after its question, which may have held a secret that was not known then. */
export function safeSlug(recording: Recording): string | undefined {
  if (recording.kind !== "http") return undefined;
  const { request } = recording;
  const question = dialectOf(request).key.question(request.body);
  return mayHoldPlaceholder(question) || mayHoldPlaceholder(request.path)
    ? requestSlug(request, question)
    : undefined;
}

/** The recordings for showing or exporting: behind the redacting door, and summarized from what they hold now. */
export function openRedacted(dir: string, secrets: Secrets, prices?: Prices): Catalog {
  const changed = new WeakSet<Recording>();
  const store = redactedStore(new FolderStore(dir), secrets, (stored) => {
    const redacted = secrets.recording(stored, dialectOf);
    const recording = withFreshSummary(redacted);
    if (!isSameJson(asObject(stored), asObject(redacted))) changed.add(recording);
    return recording;
  });
  return new Catalog(store, linksOf, {
    describe: (recording) => ({
      costUsd: recordedSpending(recording, prices).costUsd,
      slug: safeSlug(recording),
    }),
    wasRedacted: (recording) => changed.has(recording),
    basis() {
      const priceList = installationOf(createRequire(import.meta.url).resolve("@pydantic/genai-prices"));
      return JSON.stringify([secrets.known, prices, priceList]);
    },
  });
}
