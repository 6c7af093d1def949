// What a run knows of a session that `respool extract` made. It reads the traffic of no other session.
import { asString, type Json, type JsonObject } from "../core/json/values.js";
import type { ToolRecording } from "../core/recording.js";
import { INFERRED_PREFIX } from "../matching/slug.js";
import { personalDataOf } from "../redaction/personal-data/index.js";
import { perRun } from "./run.js";

/** What a session's model calls show of the tools behind them. */
export interface ToolsInTraffic {
  /** The functions that the model was offered, each as it was first defined. */
  offered: JsonObject[];
  inferred: ToolRecording[];
  /** For an inferred recording's file, its result as the model was told it. */
  told: Map<string | undefined, Json>;
}

/** For the JSON text of each inferred result that the app was given, the form in which the model once got it. */
export const wordingsOf = perRun(() => new Map<string, Json>());

export const hasInferred = perRun(({ catalog, session }) =>
  catalog.indexOf(session).files.some((file) => file.startsWith(INFERRED_PREFIX)),
);

/**
 * A capture has stand-ins even for the app's own addresses and numbers, such as those in its prompt. The app still
 * sends the real ones, so its calls are also looked up with stand-ins. A session that was not extracted has no hider.
 */
export const hiderOf = perRun(async ({ catalog, session }) =>
  (await catalog.indexOf(session).hasExtracted()) ? personalDataOf({ personalData: "hide" }) : undefined,
);

/** Gives nothing for a session that was not extracted. */
export const toolsInTraffic = perRun(async (run): Promise<ToolsInTraffic | undefined> => {
  const { readSession } = await import("../transcript/reader.js");
  const session = await readSession(run.session, {
    keeps: ({ recording }) => recording.extracted === true,
    skipsDamaged: true,
  });
  const conversations = [...session.conversations];
  if (conversations.length === 0) return undefined;
  const offered = new Map<string | undefined, JsonObject>();
  for (const tool of conversations.flatMap(({ turns }) => turns).flatMap(({ tools }) => tools))
    if (tool.type === "function" && !offered.has(asString(tool.name))) offered.set(asString(tool.name), tool);
  const calls = conversations.flatMap(({ toolCalls }) => toolCalls);
  return {
    offered: [...offered.values()],
    inferred: session.entries.flatMap(({ recording }) =>
      recording.kind === "tool" && recording.inferred ? recording : [],
    ),
    told: new Map(calls.map(({ execution, result }) => [execution?.file, result?.output ?? null])),
  };
});
