import { asNumber, asObject } from "../../core/json.js";
import type { Usage } from "./schema.js";

/** Some providers leave counts out, and Python needs all three. */
export function chatUsage(value: unknown): Usage | undefined {
  const usage = asObject(value);
  if (!usage) return undefined;
  const prompt_tokens = asNumber(usage.prompt_tokens) ?? 0;
  const completion_tokens = asNumber(usage.completion_tokens) ?? 0;
  const total_tokens = asNumber(usage.total_tokens) ?? prompt_tokens + completion_tokens;
  return { prompt_tokens, completion_tokens, total_tokens };
}
