import { currentRun } from "../../client/current-run.js";
import { callProxy } from "../../client/proxy.js";
import { type Observation, responsesOf } from "./observation.js";

/** By the id of each accepted reply, where the set-up has changed since the provider gave it. */
export type AcceptedAnswers = ReadonlyMap<string | undefined, string[]>;

/** The SDK's results do not show the mark, so this asks the proxy that served them. */
export async function acceptedAnswers({ runs }: Observation): Promise<AcceptedAnswers> {
  const ids = runs.flatMap(responsesOf).flatMap(({ response }) => response.responseId ?? []);
  const run = ids.length > 0 ? await currentRun() : undefined;
  if (!run) return new Map();
  return new Map(Object.entries(await callProxy<Record<string, string[]>>(run.url, "accepted", { ids })));
}
