import { canonicalJson, type Json } from "../../core/json.js";
import { foldReply } from "../../dialects/fold.js";
import { identifyTool } from "../../matching/identity.js";
import type { Rules } from "../../matching/rules.js";
import { applyToolKey, applyToolSanitize } from "../../matching/tool-rules.js";
import type { Bindings } from "../../matching/variables.js";
import { identifyStored, toolRulesOf } from "../../pipeline/identify-stored.js";
import { summarizeHttp, summarizeTool } from "../../pipeline/summary.js";
import { Scrubber } from "../../redaction/scrubber.js";
import type { Secrets } from "../../redaction/secrets.js";
import type { HttpRecording, Recording, ToolRecording } from "../../store/format.js";

export interface Rescrubbed {
  recording: Recording;
  /** Absent when the key cannot be worked out again. */
  stem?: string;
  /** Whether the request, the reply or the tool's values changed. */
  scrubbed: boolean;
}

const RECENT_RECORDINGS = 20;

const holds = (written: string, value: string): boolean =>
  written.includes(JSON.stringify(value).slice(1, -1));

/** An alias lasts only while the file holds its value, or it would keep what a new rule took out. */
function aliasesIn(written: () => Json | undefined, { aliases }: Recording): Recording["aliases"] {
  if (!aliases) return undefined;
  const text = JSON.stringify(written() ?? null);
  const kept = Object.entries(aliases).filter(([value]) => holds(text, value));
  return kept.length ? Object.fromEntries(kept) : undefined;
}

function variablesIn(content: Json, variables: Bindings | undefined): Bindings | undefined {
  if (!variables) return undefined;
  const text = JSON.stringify(content);
  const kept = (value: string): string => (holds(text, value) ? value : "");
  return Object.fromEntries(Object.entries(variables).map(([name, values]) => [name, values.map(kept)]));
}

/** Redacts a recording's free text. A pattern may well match a date or a digest, so those are left alone. */
export function redactRemarks<T extends Recording>(recording: T, secrets: Secrets): T {
  const { summary, note, variables, aliases } = recording;
  return { ...recording, ...secrets.json({ summary, note, variables, aliases }) };
}

/**
 * Takes one session's stored recordings through today's rules, as if they were being recorded again.
 * Give it them in the order of their run, so that a sanitized value is followed into later requests.
 */
export class Rescrubber {
  readonly #recent: Recording[] = [];
  readonly #scrubber: Scrubber;

  constructor(
    private readonly rules: Rules,
    environmentSecrets: readonly string[],
  ) {
    this.#scrubber = new Scrubber(rules, environmentSecrets, () => this.#recent);
  }

  async apply(stored: Recording): Promise<Rescrubbed> {
    const result = stored.kind === "http" ? await this.#http(stored) : await this.#tool(stored);
    const recording = redactRemarks(result.recording, this.#scrubber.secrets);
    if (this.#recent.push(recording) > RECENT_RECORDINGS) this.#recent.shift();
    return { ...result, recording };
  }

  /** The conversation's digests stay as they are, since later turns' keys are made from them. */
  async #http(stored: HttpRecording): Promise<Rescrubbed> {
    const { request: oldRequest, response: oldResponse, ...heading } = stored;
    const request = await this.#scrubber.request(oldRequest);
    const { stem, variables } = await identifyStored({ ...stored, request }, this.rules);
    const response = await this.#scrubber.response(oldRequest, request, oldResponse);
    const scrubbed = canonicalJson([request, response]) !== canonicalJson([oldRequest, oldResponse]);
    const summary = scrubbed ? summarizeHttp(request, response) : stored.summary;
    const aliases = aliasesIn(() => foldReply(response), stored);
    return { recording: { ...heading, summary, variables, aliases, request, response }, stem, scrubbed };
  }

  async #tool(stored: ToolRecording): Promise<Rescrubbed> {
    const { input, output, error, ...heading } = stored;
    const { toolName, session } = stored;
    const { key: keyRule, sanitize } = toolRulesOf(this.rules, toolName);
    // As in a live call, the key is made before the tool's own `sanitize` runs.
    const identify = async () => {
      const { key } = await applyToolKey(toolName, { key: keyRule }, input ?? null, { toolName, session });
      const counted = await this.#scrubber.toolInput(toolName, key === undefined ? input : key);
      return identifyTool(toolName, counted, this.rules, stored);
    };
    const identity = stored.pinned ? undefined : await identify();

    const real = { input, output, error };
    const own = sanitize ? await applyToolSanitize(toolName, sanitize, real) : real;
    const content = await this.#scrubber.toolContent(toolName, real, own);
    const scrubbed = canonicalJson(content) !== canonicalJson(real);

    const variables = identity ? identity.variables : stored.variables;
    const again = await identifyStored({ ...heading, variables, ...content }, this.rules).catch(
      () => undefined,
    );
    const pinned = !identity || again?.stem !== identity.stem || undefined;
    const recording = {
      ...heading,
      summary: scrubbed ? summarizeTool(toolName, content.input, content) : stored.summary,
      variables: pinned ? variablesIn(content, variables) : variables,
      aliases: aliasesIn(() => content, stored),
      pinned,
      ...content,
    };
    return { recording, stem: identity?.stem, scrubbed };
  }
}
