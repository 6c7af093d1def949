import { type Identity, identifyRequest, identifyTool } from "../matching/identity.js";
import type { Rules } from "../matching/rules.js";
import { applyToolKey } from "../matching/tool-rules.js";
import type { Recording } from "../store/format.js";

/** A tool's rules in the config. The name is the app's, so `constructor` must find nothing. */
export const toolRulesOf = ({ tools = {} }: Rules, name: string) =>
  (Object.hasOwn(tools, name) ? tools[name] : undefined) ?? {};

/** The identity that today's rules give a recording. It keeps its own version, so a retired one stays retired. */
export async function identifyStored(recording: Recording, rules: Rules): Promise<Identity> {
  if (recording.kind === "http") {
    return identifyRequest(recording.request, rules, {
      held: recording.conversation?.held,
      stored: recording,
    });
  }
  const { toolName, input, session } = recording;
  const { key } = await applyToolKey(toolName, { key: toolRulesOf(rules, toolName).key }, input ?? null, {
    toolName,
    session,
  });
  return identifyTool(toolName, key === undefined ? input : key, rules, recording);
}
