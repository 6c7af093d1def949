import { expect, test } from "vitest";
import { cassettePlayer } from "../../support/real-traffic/play-cassettes.ts";
import { bytesOf, loadAllCassettes, trafficDir } from "../../support/real-traffic/traffic.ts";
import { proxy, temporaryDir } from "../../support/setting.ts";

const cassettes = loadAllCassettes();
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

test.skipIf(!trafficDir)(
  "with edited instructions every real turn gets its own answer, and then replays in strict",
  { timeout: 300_000 },
  async () => {
    const dir = temporaryDir();
    const { api, play } = await cassettePlayer(cassettes, { headers: { authorization: "Bearer test" } });
    const recorder = await proxy({ dir, upstream: api.url, mode: "record", recordErrors: true });
    await play(recorder);
    await recorder.close();
    await api.close();

    const accepted = await play(await proxy({ dir, mode: "accept" }), editedBody);
    expect(accepted.wrong).toEqual([]);
    expect(accepted.outcomes.accepted).toBe(
      cassettes.flatMap(({ exchanges }) => exchanges).filter(editedBody).length,
    );
    expect((await play(await proxy({ dir }), editedBody)).wrong).toEqual([]);
  },
);
