import { expect, test } from "vitest";
import { reasons, says } from "../../support/replies.ts";
import { recordingsIn, temporaryDir, upstream } from "../../support/setting.ts";
import { chain, lastText, pass } from "../../support/state.ts";
import { sendError } from "../../support/upstream.ts";

const searches = (id) => ({ id, type: "web_search_call", status: "completed" });

/** Records turn A with `output`. By turn B the upstream has forgotten it, and `onResend` answers. */
async function carryOn(output, onResend) {
  const { url, requests } = await upstream(({ body, number, response }) => {
    if (number === 1) return output;
    if (body.previous_response_id)
      return sendError(response, 400, "Previous response with id 'x' not found.");
    return onResend(body.input, response);
  });
  const live = { dir: temporaryDir(), upstream: url };
  await pass(live, chain(["A"]));
  const second = await pass(live, (openai) => chain(["A", "B"])(openai).catch((error) => error));
  return { second, resent: requests.at(-1).body.input, files: recordingsIn(live.dir) };
}

test("a 400 that respool's own resend caused is not stored as the app's answer", async () => {
  const { second, files } = await carryOn([says("One")], (_input, response) =>
    sendError(response, 400, "Unknown parameter: 'input[1].status'."),
  );
  expect(second.result.status).toBe(400);
  expect(files).toHaveLength(1);
});

test("a hosted call goes or stays with its reasoning item", async () => {
  const output = [searches("ws_alone"), reasons("Hm"), searches("ws_reasoned"), says("One")];
  const { second, resent } = await carryOn(output, (input, response) => {
    if (input.some(({ type }) => type === "reasoning"))
      return sendError(response, 404, "Item with id 'rs' not found.");
    if (input.some(({ id }) => id === "ws_reasoned"))
      return sendError(
        response,
        400,
        "Item 'ws_reasoned' was provided without its required 'reasoning' item.",
      );
    return "Two";
  });
  expect(lastText(second)).toBe("Two");
  expect(resent.flatMap(({ id }) => id ?? [])).toEqual(["ws_alone"]);
});
