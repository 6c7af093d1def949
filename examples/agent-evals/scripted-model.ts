import { calls } from "../../test/support/replies.ts";

/** Plays the parcel desk's model and the judge, for the tests' scripted upstream. */
export function scriptedModel({ body }) {
  if (body.text?.format?.name === "judge_response")
    return JSON.stringify({ choice: "C", rationale: "Both give the same depot and the same delay." });
  const last = body.input.at(-1);
  if (last.type !== "function_call_output")
    return calls("track_parcel", { parcelId: /px_\d+/.exec(JSON.stringify(last))[0] });
  const { depot, daysLate } = JSON.parse(last.output);
  return JSON.stringify({
    status: "late",
    reply: `Your parcel is at the ${depot} depot, ${daysLate} days late.`,
  });
}
