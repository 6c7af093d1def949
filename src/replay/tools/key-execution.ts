// Works out the key of a tool's execution.
import { getOrInsert } from "../../core/collections.js";
import { RespoolError } from "../../core/errors.js";
import { isOff } from "../../core/modes.js";
import { toolData } from "../../dialects/generic/index.js";
import { type Identity, identifyTool } from "../../matching/identity.js";
import { applyToolKey, toolRulesOf } from "../../matching/tool-rules.js";
import { toolRequest } from "../../redaction/scrubber.js";
import type { Secrets } from "../../redaction/secrets.js";
import type { Variant } from "../../runs/call.js";
import { perRun, type Run } from "../../runs/run.js";
import type { ToolBegin } from "./tool-messages.js";

/** For each MCP server's name, the fingerprint of the first server that went by it. */
const fingerprintsOf = perRun(() => new Map<string, string>());

/** Two servers of one name would be served each other's recordings. */
function nameClash(run: Run, { remote, fingerprint }: ToolBegin): string | undefined {
  if (!remote || !fingerprint) return undefined;
  const first = getOrInsert(fingerprintsOf(run), remote.server, () => fingerprint);
  if (first === fingerprint) return undefined;
  return `Two MCP servers differ only in their environment or credentials, so both are ${remote.server}. Give each a name: respool mcp --name NAME.`;
}

export function identifyExecution(run: Run, begun: ToolBegin): Promise<Variant> {
  run.scrubber.secrets.declare(begun.secrets ?? []);
  run.format1.learnEnvironment(begun.key1Values);
  const problem = begun.problem ?? nameClash(run, begun);
  if (problem && !isOff(run.options.toolMode)) throw new RespoolError("unrecordable_tool", problem);
  return keyExecution(run, begun);
}

export async function keyExecution(
  run: Run,
  { name, input, ...given }: ToolBegin,
  inferred?: true,
): Promise<Variant> {
  const { key, version } = toolRulesOf(run.rules, name);
  const unset = { key: given.key === undefined ? key : undefined, version: given.version ?? version };
  const configured = await applyToolKey(name, unset, input ?? null, {
    toolName: name,
    session: run.session.name,
  });
  const counted = [given.key, configured.key, input].find((value) => value !== undefined);
  const stored = { version: configured.version, inferred };
  const identityWith = async (secrets?: Secrets): Promise<Identity> =>
    identifyTool(name, await run.scrubber.toolInput(name, counted, secrets), toolData, run.rules, {
      ...stored,
      remote: await run.scrubber.remote(given.remote, secrets),
    });
  return { real: toolRequest(name, counted), identity: await identityWith(), identityWith };
}
