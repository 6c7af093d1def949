import { describe, expect, test } from "vitest";
import { isEventStream } from "../../../src/core/http/exchange.ts";
import { dialectOf } from "../../../src/dialects/index.ts";
import { secretsOf } from "../../../src/redaction/secrets.ts";
import { markdownOf } from "../../../src/transcript/markdown.ts";
import { sessionOf } from "../../../src/transcript/session.ts";
import { whyBroken } from "../../../src/upkeep/check/broken-replies.ts";
import { cassetteEntries } from "../../support/real-traffic/cassette-session.ts";
import { loadAllCassettes, loadCassettes, trafficDir } from "../../support/real-traffic/traffic.ts";

describe.skipIf(!trafficDir)("real traffic", { timeout: 300_000 }, async () => {
  const sessions = [];
  for (const cassette of [...loadAllCassettes(), ...loadCassettes("providers")])
    sessions.push({ name: cassette.name, entries: await cassetteEntries(cassette) });

  test("no sound reply is taken for broken, also once a stream is redacted", () => {
    const secrets = secretsOf({ secrets: [/\b(?:the|weather|Paris|is \w+)\b/] });
    const faults = sessions.flatMap(({ name, entries }) =>
      entries.flatMap(({ recording }) => {
        const redacted = isEventStream(recording.response) ? secrets.recording(recording, dialectOf) : [];
        return [recording, redacted]
          .flat()
          .flatMap((one) => (whyBroken(one) ? `${name}: ${whyBroken(one)}` : []));
      }),
    );
    // Its source rewrote paths in each call's final arguments and not in the deltas, which is the very fault.
    const [edited, others] = [true, false].map((is) =>
      faults.filter((fault) => fault.startsWith("braintrust--flue-v0-8-latest: Its deltas") === is),
    );
    expect(others).toEqual([]);
    expect(edited).toHaveLength(20);
  });

  test("an edit to the first delta of any Responses stream is noticed", () => {
    const FIRST = /("type": ?"response\.(?:output_text|function_call_arguments)\.delta".*?"delta": ?")/;
    const streams = sessions.flatMap(({ name, entries }) =>
      entries.flatMap(({ recording }) => {
        const text = recording.response.body.join("");
        const response = { ...recording.response, body: [text.replace(FIRST, "$1edited")] };
        return FIRST.test(text) ? { name, fault: whyBroken({ ...recording, response }) } : [];
      }),
    );
    expect(streams.length).toBeGreaterThan(100);
    expect(streams.filter(({ fault }) => !fault)).toEqual([]);
  });

  test("a transcript has short lines, and no id of a response", () => {
    const faults = sessions.flatMap(({ name, entries }) => {
      const session = sessionOf(name, entries);
      const ids = session.conversations.flatMap(({ turns }) =>
        turns.flatMap((turn) => turn.responseId ?? []),
      );
      const isFaulty = (line) =>
        [...line].length > 165 ||
        !/^($| {4}|##|<!--)/.test(line) ||
        ids.some((id) => id.length > 12 && line.includes(id));
      return markdownOf(session)
        .split("\n")
        .filter(isFaulty)
        .map((line) => `${name}: ${line}`);
    });
    expect(faults).toEqual([]);
  });
});
