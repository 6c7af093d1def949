import { appendFile } from "node:fs/promises";
import { messageOf } from "../errors.js";

/** Adds Markdown to the page of a GitHub Actions job, if there is one. A failure is only worth a warning. */
export async function addToStepSummary(markdown: string, warn: (text: string) => void): Promise<void> {
  const file = process.env.GITHUB_STEP_SUMMARY;
  if (!file) return;
  await appendFile(file, `${markdown}\n`).catch((error: unknown) =>
    warn(`Cannot add to GITHUB_STEP_SUMMARY: ${messageOf(error)}`),
  );
}
