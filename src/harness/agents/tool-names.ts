import { Agent, Handoff, type Tool } from "@openai/agents";
import { diffChars } from "diff/lib/diff/character.js";
import { RespoolError } from "../../core/errors.js";
import type { Observation } from "./observation.js";
import { isFunctionTool, nameOf } from "./watch-tool.js";

// A misspelled name in `toolReplay` leaves the real tool live, even in strict.

const MAX_TYPO_EDITS = 3;
const withoutNamespace = (name: string): string => name.slice(name.indexOf(".") + 1);

function knownTools(root: Agent, offered: Observation["offered"]) {
  // Some tools cannot be listed: an agent-as-tool's, or those of an MCP server that was not asked.
  const found = { functions: new Set<string>(), others: new Set<string>(), isPartial: false };
  const agents = new Set<object>([root, ...offered.keys()]);
  for (const agent of agents as Set<Agent>) {
    // An agent that is a plain object may lack any of these.
    const { handoffs = [], tools = [], mcpServers = [] } = agent;
    for (const handoff of handoffs) agents.add(handoff instanceof Handoff ? handoff.agent : handoff);
    for (const name of offered.get(agent) ?? []) found.functions.add(name);
    for (const tool of tools) (isFunctionTool(tool) ? found.functions : found.others).add(nameOf(tool));
    const isAgentTool = (tool: Tool): boolean => "on" in tool;
    found.isPartial ||= tools.some(isAgentTool) || (mcpServers.length > 0 && !offered.has(agent));
  }
  return found;
}

/**
 * Refuses names that cannot be replayed. A tool may start an agent of its own, so a name that is merely
 * unknown waits until `offered` says what the run saw. One that looks like a typo does not, and nor does
 * one that a plain object lacks.
 */
export function checkToolNames(names: string[], agent: object, offered?: Observation["offered"]): void {
  if (names.length === 0) return;
  const isPlain = !("getAllTools" in agent);
  if (!isPlain && !(agent instanceof Agent)) {
    throw new RespoolError(
      "unsupported_sdk",
      "toolReplay needs an Agent from the copy of @openai/agents that respool imports. " +
        "Check what `agent` gives, and that `npm ls @openai/agents-core` shows one version.",
    );
  }
  const { functions, others, isPartial } = knownTools(agent as Agent, offered ?? new Map());
  const named = names.map(withoutNamespace);
  for (const name of named.filter((name) => !functions.has(name))) {
    if (others.has(name)) {
      throw new RespoolError(
        "bad_config",
        `toolReplay names ${name}, but only function tools can be replayed, and it has no invoke(). Remove it: a hosted tool's work is part of the model's reply, and replayTool can wrap any function of your own.`,
      );
    }
    const isAlike = (known: string): boolean =>
      !named.includes(known) && diffChars(name, known, { maxEditLength: MAX_TYPO_EDITS }) !== undefined;
    if (isPartial || !(offered || isPlain || [...functions].some(isAlike))) continue;
    throw new RespoolError(
      "bad_config",
      `toolReplay names the unknown tool ${name} (known: ${[...functions].join(", ") || "none"}). ` +
        "Correct the name, or wrap the tool in replayTool if only some runs have it.",
    );
  }
}
