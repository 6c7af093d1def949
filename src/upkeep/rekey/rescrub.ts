import type { RecordedRequest } from "../../core/http/exchange.js";
import { stillFitting } from "../../core/json/spelling.js";
import { canonicalJson, type Json } from "../../core/json/values.js";
import {
  FORMAT_VERSION,
  type HttpRecording,
  type Recording,
  type ToolRecording,
} from "../../core/recording.js";
import { toolData } from "../../dialects/generic/index.js";
import { identifyFile, pinIfNeeded } from "../../dialects/identify-stored.js";
import { dialectOf } from "../../dialects/index.js";
import { type Rekeyed, Upgrader } from "../../format-1/upgrade.js";
import { AnnouncedPaths } from "../../matching/folders.js";
import { identifyTool } from "../../matching/identity.js";
import type { Rules } from "../../matching/rules.js";
import { heldBy } from "../../matching/search.js";
import { applyToolKey, toolRulesOf } from "../../matching/tool-rules.js";
import { Scrubber, toolRequest } from "../../redaction/scrubber.js";
import { secretsOf } from "../../redaction/secrets.js";
import { summarizeHttp, summarizeTool } from "../../transcript/summary.js";

export interface Rescrubbed extends Rekeyed {
  /** Whether the request, the reply or the tool's values changed. */
  scrubbed: boolean;
}

const RECENT_RECORDINGS = 20;

/** An alias lasts only while the file holds its value, or it would keep what a new rule took out. */
function aliasesIn(written: () => Json | undefined, { aliases }: Recording): Recording["aliases"] {
  if (!aliases) return undefined;
  const held = heldBy(JSON.stringify(written() ?? null), Object.keys(aliases));
  const kept = Object.entries(aliases).filter(([value]) => held.has(value));
  return kept.length ? Object.fromEntries(kept) : undefined;
}

/**
 * Takes one session's stored recordings through today's rules, as if they were being recorded again.
 * Give it them in the order of their run, so that a sanitized value is followed into later requests.
 */
export class Rescrubber {
  readonly #recent: Recording[] = [];
  readonly #announced = new AnnouncedPaths();
  readonly #scrubber: Scrubber;
  readonly #upgrader: Upgrader;

  constructor(private readonly rules: Rules) {
    this.#scrubber = new Scrubber(rules, secretsOf(rules), dialectOf, () => this.#recent);
    this.#upgrader = new Upgrader(rules, async (stored) =>
      this.#scrubber.unredacted(await this.#keyedRequest(stored)),
    );
  }

  /** A recording of an older format stays so, unless it `upgrades`. */
  async apply(stored: Recording, upgrades = false): Promise<Rescrubbed> {
    const result = await this.#upgrader.rekey(stored, upgrades, () =>
      stored.kind === "http" ? this.#http(stored) : this.#tool(stored),
    );
    const { presets } = this.rules;
    if (presets && result.recording.respool === FORMAT_VERSION && !result.recording.pinned)
      result.recording.presets = presets.length ? [...presets] : undefined;
    const recording = this.#scrubber.secrets.remarks(result.recording);
    if (this.#recent.push(recording) > RECENT_RECORDINGS) this.#recent.shift();
    return { ...result, recording };
  }

  /** As in a live call, a tool's key is made before its own `sanitize` runs. */
  async #keyedRequest(stored: Recording): Promise<RecordedRequest> {
    if (stored.kind === "http") return stored.request;
    const { toolName, session, input } = stored;
    const rule = { key: toolRulesOf(this.rules, toolName).key };
    const { key } = await applyToolKey(toolName, rule, input ?? null, { toolName, session });
    return toolRequest(toolName, key === undefined ? input : key);
  }

  /** The conversation's digests stay as they are, since later turns' keys are made from them. */
  async #http(stored: HttpRecording): Promise<Rescrubbed> {
    const { request: oldRequest, response: oldResponse, ...heading } = stored;
    const request = await this.#scrubber.request(oldRequest);
    const identity = await identifyFile({ ...stored, request }, this.rules, this.#announced);
    const { stem, variables } = identity;
    this.#announced.addAll(identity.announced);
    const response = await this.#scrubber.response(oldRequest, request, oldResponse);
    const scrubbed = canonicalJson([request, response]) !== canonicalJson([oldRequest, oldResponse]);
    const summary = scrubbed ? summarizeHttp(request, response) : stored.summary;
    const aliases = aliasesIn(() => dialectOf(request).reader.fold(response), stored);
    return { recording: { ...heading, summary, variables, aliases, request, response }, stem, scrubbed };
  }

  async #tool(stored: ToolRecording): Promise<Rescrubbed> {
    const { input, output, error, notifications, ...heading } = stored;
    const remote = await this.#scrubber.remote(stored.remote);
    const { toolName } = stored;
    const identify = async () => {
      const counted = await this.#scrubber.toolInput(toolName, (await this.#keyedRequest(stored)).body);
      return identifyTool(toolName, counted, toolData, this.rules, { ...stored, remote });
    };
    const identity = stored.pinned ? undefined : await identify();

    const real = { input, output, error, notifications };

    const content = await this.#scrubber.toolContent(toolName, real);
    const scrubbed =
      canonicalJson({ ...content, remote }) !== canonicalJson({ ...real, remote: stored.remote });

    const variables = identity ? identity.variables : stored.variables;
    const summary = scrubbed ? summarizeTool(toolName, content.input, content) : stored.summary;
    const unpinned = {
      ...heading,
      summary,
      variables,
      aliases: aliasesIn(() => content, stored),
      pinned: undefined,
      remote,
      ...content,
      spelling: stillFitting(stored.spelling, content.output),
    };
    const recording = { ...unpinned, ...(await pinIfNeeded(unpinned, identity?.stem, this.rules)) };
    return { recording, stem: identity?.stem, scrubbed };
  }
}
