import type { Dialect } from "../core/dialect.js";
import type { HttpRecording, Recording, ToolRecording } from "../core/recording.js";
import type { AnnouncedPaths } from "../matching/folders.js";
import { type Identity, identifyRequest, identifyTool } from "../matching/identity.js";
import type { Rules } from "../matching/rules.js";
import { heldBy } from "../matching/search.js";
import { applyToolKey, toolRulesOf } from "../matching/tool-rules.js";
import { toolData } from "./generic/index.js";
import { dialectOf, outgrownDialectOf } from "./index.js";
import { objectsSeenBy } from "./server-objects.js";

type StoredTool = Omit<ToolRecording, "respool" | "recordedAt" | "durationMs">;

/** The identity that today's rules give a recording. It keeps its own version, so a retired one stays retired. */
export async function identifyStored(
  recording: HttpRecording | StoredTool,
  rules: Rules,
  announced?: AnnouncedPaths,
  dialect?: Dialect,
): Promise<Identity> {
  if (recording.kind === "http") {
    return identifyRequest(recording.request, dialect ?? dialectOf(recording.request), rules, {
      historyDigest: recording.conversation?.held,
      objectsNamed: objectsSeenBy(recording),
      stored: recording,
      announced,
    });
  }
  const { toolName, input, session } = recording;
  const { key } = await applyToolKey(toolName, { key: toolRulesOf(rules, toolName).key }, input ?? null, {
    toolName,
    session,
  });
  return identifyTool(toolName, key === undefined ? input : key, toolData, rules, recording);
}

/**
 * The identity that names a recording's file. A file stays with the dialect that keyed it, because it may lack a header
 * that a newer dialect counts.
 */
export function identifyFile(
  recording: Recording,
  rules: Rules,
  announced?: AnnouncedPaths,
): Promise<Identity> {
  return identifyStored(recording, rules, announced, outgrownDialectOf(recording));
}

/** Marks a tool's recording whose key cannot be worked out again from what it holds. */
export async function pinIfNeeded(
  recording: StoredTool,
  stem: string | undefined,
  rules: Rules,
): Promise<Pick<ToolRecording, "pinned" | "variables">> {
  const again = await identifyStored(recording, rules).catch(() => undefined);
  if (stem !== undefined && again?.stem === stem) return {};
  // Its variables may be among what `sanitize` took out.
  const written = JSON.stringify([recording.input, recording.output, recording.error, recording.remote]);
  const held = heldBy(written, Object.values(recording.variables ?? {}).flat());
  const kept = Object.entries(recording.variables ?? {}).map(([name, values]) => [
    name,
    values.map((value) => (held.has(value) ? value : "")),
  ]);
  return { pinned: true, variables: recording.variables && Object.fromEntries(kept) };
}
