import { expect, test } from "vitest";
import { recordedResponse } from "../../../src/core/http/exchange.ts";
import { Store } from "../../../src/store/store.ts";
import { whyBroken } from "../../../src/upkeep/check/broken-replies.ts";
import { checkSession } from "../../../src/upkeep/check/check-session.ts";
import { findTargets } from "../../../src/upkeep/check/targets.ts";
import { asking, record } from "../../support/cycle.ts";
import {
  calls,
  chunkFramesFor,
  completionFor,
  eventsFor,
  frameOf,
  responseFor,
  says,
} from "../../support/replies.ts";
import { writeFiles } from "../../support/setting.ts";
import { contentFrames, contentOf, messageFrames, messageOf } from "../../support/upstreams/providers.ts";

const faultOf = (route, text, type = "text/event-stream") =>
  whyBroken({
    respool: 2,
    kind: "http",
    request: { method: "POST", ...route },
    response: recordedResponse(200, { "content-type": type }, Buffer.from(text)),
  });

const RESPONSES = { path: "/v1/responses" };
const response = responseFor({}, [says("Hello"), calls("find", { a: 1 })]);
const completion = completionFor({}, [says("Hello")]);
const message = messageOf([{ type: "text", text: "Hello" }]);
const content = contentOf([{ text: "Hello" }]);

test.each([
  [RESPONSES, response, eventsFor(response).map(frameOf)],
  [{ path: "/v1/chat/completions" }, completion, chunkFramesFor(completion)],
  [{ path: "/v1/messages", upstream: "anthropic" }, message, messageFrames(message)],
  [{ path: "/v1/models/g:streamGenerateContent", upstream: "gemini" }, content, contentFrames(content)],
  [{ path: "/v1/new", upstream: "other" }, completion, chunkFramesFor(completion)],
])("a stray quote breaks a reply of %j, plain or streamed", (route, plain, frames) => {
  for (const [text, type] of [[JSON.stringify(plain), "application/json"], [frames.join("")]]) {
    expect(faultOf(route, text, type)).toBeUndefined();
    expect(faultOf(route, text.replace("Hello", 'He"llo'), type)).toContain("not valid JSON");
  }
});

test("a text that is edited in any one of its places is a fault, and in all of them is none", () => {
  const frames = eventsFor(response).map(frameOf);
  const edit = (frame) => frame.replace("Hello", "Bye").replace('{\\"a', '{\\"b');
  const places = frames.filter((frame) => edit(frame) !== frame);
  expect(places).toHaveLength(8);
  for (const place of places) {
    const text = frames.map((frame) => (frame === place ? edit(frame) : frame)).join("");
    expect(faultOf(RESPONSES, text)).toContain("deltas do not add up");
  }
  expect(faultOf(RESPONSES, frames.map(edit).join(""))).toBeUndefined();
});

test("a resumed stream, and plain text from an unknown route, are sound", () => {
  const resumed = eventsFor(responseFor({}, [says("Hello there")])).slice(4);
  expect(faultOf(RESPONSES, resumed.map(frameOf).join(""))).toBeUndefined();
  expect(faultOf({ path: "/v1/new", upstream: "other" }, "data: if (a) {\n\ndata: }\n\n")).toBeUndefined();
});

const SECRET = "Zebra_Quartz9_Mango7_Violin";
const check = async (dir, secrets) =>
  (await checkSession(findTargets(new Store(dir), [])[0], { secrets }, {})).problems;

test.each([
  ["whole", `use ${SECRET}`, SECRET],
  ["cut short", `please sign in to the shop with ${SECRET}`, SECRET],
  ["known by a pattern", `use ${SECRET}`, /Zebra_\w+/],
])("a secret that names hold as a slug, %s, is not printed", async (_, question, secret) => {
  const { dir } = await record(asking(question), { session: `With ${SECRET}` });
  const problems = await check(dir, [secret]);
  expect(problems.map(({ kind }) => kind)).toEqual(["secret", "secret"]);
  expect(JSON.stringify(problems)).not.toMatch(/zebra/i);
  expect(problems[1].file).toMatch(/\.[0-9a-f]{20}\.json$/);
});

test("nor is it for a file that cannot be read", async () => {
  const { dir } = await record(asking(`please sign in to the shop with ${SECRET}`));
  writeFiles(dir, { [`default/${new Store(dir).session("default").files()[0]}`]: "{" });
  expect(await check(dir, [SECRET])).toMatchObject([
    { kind: "damaged", file: expect.stringContaining("please-sign-in-to-the-shop-with-[redacted].") },
  ]);
});
