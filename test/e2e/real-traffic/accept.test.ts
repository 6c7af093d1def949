import pLimit from "p-limit";
import { request as send } from "undici";
import { expect, test } from "vitest";
import { proxy, temporaryDir, upstream } from "../../support/setting.ts";
import { bytesOf, headersOf, loadAllCassettes, trafficDir } from "../../support/traffic.ts";

const cassettes = loadAllCassettes();
/** The upstream finds each reply here, since a header that named the turn would tell `accept` too. */
const playing = [];
const EDIT = "Keep it short.";

/** The request's body with edited instructions. It gives nothing for a call that is no answered turn of a user's. */
function editedBody({ request, response }) {
  const isTurn = request.method === "POST" && /\/(responses|chat\/completions)$/.test(request.path);
  if (!isTurn || response.status !== 200) return undefined;
  const body = JSON.parse(bytesOf(request).toString());
  const history = body.messages ?? body.input ?? [];
  const isAsked =
    !Array.isArray(history) || history.some(({ role }) => [undefined, "user", "tool"].includes(role));
  if (!isAsked || history.length === 0) return undefined;
  if (!body.messages) return { ...body, instructions: `${body.instructions ?? ""} ${EDIT}` };
  return { ...body, messages: [{ role: "system", content: EDIT }, ...body.messages] };
}

/** Plays every conversation in a session of its own, and names the exchanges that did not get their own answer. */
async function play({ url }, edits) {
  const wrong = [];
  const outcomes = {};
  const playOne = async ({ name, exchanges }, number) => {
    for (const [turn, exchange] of exchanges.entries()) {
      const { request, response } = exchange;
      playing[number] = response;
      const edited = edits && editedBody(exchange);
      const reply = await send(url.replace(/\/v1$/, request.path), {
        method: request.method,
        headers: {
          ...headersOf(request),
          authorization: "Bearer test",
          "x-respool-session": `cassette-${number}`,
          "x-cassette": `${number}`,
        },
        body: edited ? JSON.stringify(edited) : request.body === null ? undefined : bytesOf(request),
      });
      const bytes = Buffer.from(await reply.body.arrayBuffer());
      const outcome = reply.headers["x-respool"];
      outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
      if (!bytes.equals(bytesOf(response)))
        wrong.push(`${name} #${turn}: ${outcome} ${outcome === "miss" ? bytes : ""}`);
    }
  };
  const limit = pLimit(8);
  await Promise.all(cassettes.map((cassette, number) => limit(playOne, cassette, number)));
  return { wrong, outcomes };
}

test.skipIf(!trafficDir)(
  "with edited instructions every real turn gets its own answer, and then replays in strict",
  { timeout: 300_000 },
  async () => {
    const dir = temporaryDir();
    const openai = await upstream(({ headers, response }) => {
      const real = playing[headers["x-cassette"]];
      response.writeHead(real.status, headersOf(real)).end(bytesOf(real));
    });
    const recorder = await proxy({ dir, upstream: openai.url, mode: "record", recordErrors: true });
    await play(recorder, false);
    await recorder.close();
    await openai.close();

    const accepted = await play(await proxy({ dir, mode: "accept" }), true);
    expect(accepted.wrong).toEqual([]);
    expect(accepted.outcomes.accepted).toBe(
      cassettes.flatMap(({ exchanges }) => exchanges).filter(editedBody).length,
    );
    expect((await play(await proxy({ dir }), true)).wrong).toEqual([]);
  },
);
