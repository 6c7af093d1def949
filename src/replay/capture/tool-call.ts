import { RespoolError } from "../../core/errors.js";
import { spellingOf } from "../../core/json/spelling.js";
import { preciseNow } from "../../core/system/clock.js";
import { toolData } from "../../dialects/generic/index.js";
import { identifyTool } from "../../matching/identity.js";
import { applyToolKey, toolRulesOf } from "../../matching/tool-rules.js";
import type { PersonalData } from "../../redaction/personal-data/index.js";
import type { Scrubber } from "../../redaction/scrubber.js";
import type { Content } from "../../runs/call.js";
import { sizeOf } from "../../runs/memory-budget.js";
import type { Run } from "../../runs/run.js";
import { summarizeTool } from "../../transcript/summary.js";
import type { ToolBegin, ToolEnd } from "../tools/tool-messages.js";
import { appenderOf } from "./appender.js";

async function contentOf(
  run: Run,
  begun: ToolBegin,
  end: ToolEnd,
  scrubber: Scrubber,
  personalData: PersonalData,
): Promise<Content> {
  const { name, input } = begun;
  const problem = begun.problem ?? end.problem;
  if (problem) throw new RespoolError("unrecordable_tool", problem);
  scrubber.secrets.declare(begun.secrets ?? []);
  const { output, error, notifications } = end;
  const scrubbed = await scrubber.toolContent(name, { input, output, error, notifications }, end.sanitized);
  const content = personalData.json({ ...scrubbed, remote: await scrubber.remote(begun.remote) }, toolData);
  const versionRule = { version: begun.version ?? toolRulesOf(run.rules, name).version };
  const context = { toolName: name, session: run.session.name };
  const { version } = await applyToolKey(name, versionRule, input ?? null, context);
  return {
    summary: summarizeTool(name, content.input, content),
    kind: "tool",
    version,
    variables: identifyTool(name, content.input, toolData, run.rules, { remote: content.remote }).variables,
    toolName: name,
    ...content,
    spelling: end.text ? spellingOf(content.output, end.text, "output") : undefined,
  };
}

/** Notes that a tool begins to run in the mode `capture`, and returns what to call with its result. */
export function captureTool(run: Run, begun: ToolBegin): (end: ToolEnd) => void {
  const startedAt = preciseNow();
  return (end) => {
    if (end.cancelled) return;
    appenderOf(run).add({
      startedAt,
      tag: begun.tag,
      bytes: sizeOf([begun.input, end]),
      content: (scrubber, personalData) => contentOf(run, begun, end, scrubber, personalData),
    });
  };
}
