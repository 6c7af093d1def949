import fc from "fast-check";
import { expect, test } from "vitest";
import { eventsOf } from "../../src/core/http/sse.ts";
import { chat } from "../../src/dialects/chat/index.ts";
import { responses } from "../../src/dialects/responses/index.ts";
import { rewriteResponse } from "../../src/matching/rewrite.ts";
import { substitution } from "../../src/matching/variables.ts";
import { Secrets } from "../../src/redaction/secrets.ts";
import {
  calls,
  chunkFramesFor,
  completionFor,
  eventsFor,
  frameOf,
  responseFor,
  says,
} from "../support/replies.ts";
import { API_KEY } from "../support/setting.ts";

const streamOf = (body) => ({ status: 200, headers: { "content-type": "text/event-stream" }, body });
const joined = (events, type) =>
  events
    .filter((event) => event.type === `response.${type}.delta`)
    .map(({ delta }) => delta)
    .join("");

/** Each API's stream of a text and a call, and what a client that adds up the deltas gets. */
const APIS = {
  responses: {
    frames: (output, split) => eventsFor(responseFor({}, output), split).map(frameOf),
    read(response) {
      const events = eventsOf(response.body);
      const [text, args] = [joined(events, "output_text"), joined(events, "function_call_arguments")];
      const [message, call] = responses.reader.fold(response).output;
      expect([message.content[0].text, call.arguments]).toEqual([text, args]);
      return [text, JSON.parse(args).text];
    },
  },
  chat: {
    frames: (output, split) => chunkFramesFor(completionFor({}, output), split),
    read(response) {
      const { content, tool_calls } = chat.reader.fold(response).choices[0].message;
      return [content, JSON.parse(tool_calls[0].function.arguments).text];
    },
  },
};

const cutting = (sizes) => (text) => {
  const characters = [...text];
  const pieces = [];
  for (let turn = 0; characters.length > 0; turn++)
    pieces.push(characters.splice(0, sizes[turn % sizes.length]).join(""));
  return pieces;
};
const splits = fc.array(fc.nat(30)).map((sizes) => cutting([...sizes, 1]));
const fillers = fc.array(fc.constantFrom(" ", " and ", "\n", '"', " \\ ", "😀", ", é "), {
  minLength: 2,
  maxLength: 5,
});
const swaps = fc
  .tuple(
    fc.constantFrom("/tmp/run-a1B2c3", "C:\\Temp\\new folder", "2026-03-30T13:19:38Z", "😀😁"),
    fc.constantFrom("/x", 'D:\\a "b"\\$&', "😃", "/var/folders/zz/a-much-longer-name/T/run-000000"),
  )
  .map(([old, today]) => ({
    old,
    today,
    rewrite: (response, dialect) => rewriteResponse(response, substitution(new Map([[old, today]]), dialect)),
  }));
const redaction = fc.constant({
  old: API_KEY,
  today: "[redacted]",
  rewrite: (response, dialect) => new Secrets({}, []).response(response, dialect),
});

test.for(Object.keys(APIS))("%s: a value is replaced however the deltas split it", (api) => {
  fc.assert(
    fc.property(fillers, fc.oneof(swaps, redaction), splits, (around, { old, today, rewrite }, split) => {
      const text = around.join(old);
      const recorded = streamOf(APIS[api].frames([says(text), calls("write", { text })], split));
      const replayed = rewrite(recorded, { responses, chat }[api]);

      expect(APIS[api].read(replayed)).toEqual([around.join(today), around.join(today)]);
      expect(replayed.body).toHaveLength(recorded.body.length);
      expect(replayed.body.join("")).not.toMatch(/\\ud[89a-f]/);
    }),
    { seed: 4, numRuns: 120 },
  );
});

test("frames that hold no part of the value keep their bytes", () => {
  const frames = ["Look ", "in /tmp/", "old-1", " now"].map(
    (delta) => `data: { "type": "response.output_text.delta", "delta": "${delta}" }\r\n\r\n`,
  );
  const { body } = rewriteResponse(
    streamOf(frames),
    substitution(new Map([["/tmp/old-1", "/tmp/new-22"]]), responses),
  );
  expect(body.map((frame, index) => frame === frames[index])).toEqual([true, true, false, true]);
});

test("the output of interleaved shell commands is searched command by command", () => {
  const frames = [API_KEY.slice(0, 9), "other", API_KEY.slice(9)].map((stdout, index) =>
    frameOf({
      type: "response.shell_call_output_content.delta",
      command_index: index % 2,
      delta: { stdout },
    }),
  );
  const events = eventsOf(new Secrets({}, []).response(streamOf(frames), responses).body);
  expect(events[0].delta.stdout + events[2].delta.stdout).toBe("[redacted]");
  expect(events[1].delta.stdout).toBe("other");
});
