// Why an answer cannot stand under today's set-up, although its dialogue is the same.
import { createRequire } from "node:module";
import type * as Zod from "zod";
import { describeIssue } from "../../core/errors.js";
import type { RecordedRequest } from "../../core/http/exchange.js";
import { asObject, isSameJson, type Json, type JsonObject } from "../../core/json/values.js";
import { quoted } from "../../core/printable.js";
import type { HttpRecording } from "../../core/recording.js";
import type { Item } from "../../core/turn.js";
import { type Demands, demandsOf, inputRulesOf, isAppsTool, toolsByName } from "../../dialects/dialogue.js";
import { holdsError } from "../../dialects/errors.js";
import { dialectOf, readTurn } from "../../dialects/index.js";
import { answerOf, type ChosenCall } from "../../transcript/comparison/answer.js";
import { readRequest } from "../../transcript/comparison/setup.js";

/** Bundling this function would bring all of zod into the start of every command. */
const fromJsonSchema: typeof Zod.fromJSONSchema = (schema) =>
  (createRequire(import.meta.url)("zod") as typeof Zod).fromJSONSchema(schema);

type Tools = ReadonlyMap<string, JsonObject>;

function whyUnfit(given: Json | undefined, before: Json | undefined, schema: Json = {}): string | undefined {
  // Most schemas allow further fields, so a parameter that was renamed would pass the validator.
  const has = (holder: Json | undefined, name: string): boolean =>
    Object.hasOwn(asObject(asObject(holder)?.properties) ?? {}, name);
  const gone = Object.keys(asObject(given) ?? {}).find((name) => has(before, name) && !has(schema, name));
  if (gone !== undefined) return `${quoted(gone)} is gone`;
  try {
    const { error } = fromJsonSchema(asObject(schema) ?? {}).safeParse(given || {});
    return error && describeIssue(error);
  } catch {
    return "they changed, and their schema is of a kind that respool cannot check";
  }
}

function whyCallFails(
  { name, arguments: given }: ChosenCall,
  before: Tools,
  today: Tools,
): string | undefined {
  // A remote tool goes by its server's label.
  const offered = [name, name.split(".")[0] ?? ""].find((one) => before.has(one));
  if (offered === undefined) return undefined;
  const tool = today.get(offered);
  if (!tool) return `it calls the tool ${quoted(name)}, which is gone`;
  const [was, is] = [inputRulesOf(before.get(offered) ?? {}), inputRulesOf(tool)];
  if (!isSameJson(was.grammar, is.grammar)) return `it calls the tool ${quoted(name)}, whose format changed`;
  const unfit = isSameJson(was.schema, is.schema) ? undefined : whyUnfit(given, was.schema, is.schema);
  return unfit && `it calls the tool ${quoted(name)}, whose parameters no longer fit (${unfit})`;
}

/** A built-in tool's call and its definition may have different names, so any such tool that is gone counts. */
function whyBuiltInFails(calls: ChosenCall[], before: Tools, today: Tools): string | undefined {
  const unnamed = calls.find(({ name }) => !before.has(name) && !today.has(name));
  const [gone] = [...before].find(([name, tool]) => !isAppsTool(tool) && !today.has(name)) ?? [];
  return unnamed && gone && `it calls ${quoted(unnamed.name)}, and the tool ${quoted(gone)} is gone`;
}

function whyRuledOut(
  calls: ChosenCall[],
  { mustCall, mayCall, mayCallSeveral }: Demands,
): string | undefined {
  if (mustCall && calls.length === 0) return "it calls no tool, and tool_choice now demands one";
  const isAllowed = ({ name }: ChosenCall): boolean =>
    mayCall?.some((allowed) => name.split(".").includes(allowed) || name === allowed) ?? true;
  const barred = calls.find((call) => !isAllowed(call));
  if (barred) return `it calls the tool ${quoted(barred.name)}, which tool_choice now rules out`;
  return !mayCallSeveral && calls.length > 1
    ? "it calls several tools, and parallel calls are now off"
    : undefined;
}

/** Gives a clause about the recording's answer, or nothing when that can be accepted for `request`. */
export function whyRefused(recording: HttpRecording, request: RecordedRequest): string | undefined {
  const answered = readTurn(recording);
  if (holdsError(recording) || !answered.isGenerated) return "it is an error, and no answer";
  const [before, today] = [readRequest(recording.request), readRequest(request)];
  const { dialogue } = dialectOf(request);
  const [demanded, demands] = [demandsOf(before, dialogue), demandsOf(today, dialogue)];
  if (!isSameJson(demanded.format, demands.format)) return "the output's schema changed";

  const tools = [toolsByName(before), toolsByName(today)] as const;
  const whyChoiceFails = (output: Item[]): string | undefined => {
    const { calls } = answerOf([{ output }]);
    return (
      calls.map((call) => whyCallFails(call, ...tools)).find(Boolean) ??
      whyBuiltInFails(calls, ...tools) ??
      // A provider may have ignored a demand that was there already.
      (whyRuledOut(calls, demanded) ? undefined : whyRuledOut(calls, demands))
    );
  };
  return [answered, ...answered.otherChoices].map(({ output }) => whyChoiceFails(output)).find(Boolean);
}

/** As `whyRefused`, for a recording whose trace may have left out the tools and the output's schema. */
export function whyTracedRefused(recording: HttpRecording, request: RecordedRequest): string | undefined {
  const today = readRequest(request);
  const { calls, output } = answerOf([readTurn(recording)], today.setup);
  const traced = toolsByName(readRequest(recording.request));
  const before = new Map(calls.map(({ name }) => [name, traced.get(name) ?? {}]));
  const demands = demandsOf(today);
  const [, schema] = demands.format as Json[];
  const isText = today.setup.wantsJson && calls.length === 0;
  if (isText && (output === undefined || (schema && whyUnfit(output, undefined, schema))))
    return "it does not fit the output's schema";
  const tools = toolsByName(today);
  return calls.map((call) => whyCallFails(call, before, tools)).find(Boolean) ?? whyRuledOut(calls, demands);
}
