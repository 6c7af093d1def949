// Both ends of real traffic: a client that sends each cassette's requests, and an upstream that gives its replies.
import pLimit from "p-limit";
import { request as send } from "undici";
import { upstream } from "../setting.ts";
import { bytesOf, headersOf } from "./traffic.ts";

const openAiBase = ({ url }) => url.replace(/\/v1$/, "");

/**
 * `baseOf(proxy, cassette)` gives the URL that a cassette's paths follow, and `headers` go with every request.
 * The upstream answers 418 to a request whose path or bytes are not the cassette's.
 */
export async function cassettePlayer(cassettes, { baseOf = openAiBase, headers } = {}) {
  // The upstream finds each exchange here, since a header that named the turn would tell the proxy too.
  const playing = [];
  const api = await upstream(({ url, headers, bytes, response }) => {
    const real = playing[headers["x-cassette"]];
    const isSame = url === real.request.path && bytes.equals(bytesOf(real.request));
    response
      .writeHead(isSame ? real.response.status : 418, headersOf(real.response))
      .end(bytesOf(real.response));
  });

  /**
   * Plays each cassette in a session of its own. `wrong` names the exchanges that did not get their own status and bytes,
   * and `outcomes` counts how the proxy served them. `edited(exchange)` may give another body to send.
   */
  async function play(proxy, edited = () => undefined) {
    const wrong = [];
    const outcomes = {};
    const playOne = async (cassette, number) => {
      for (const [turn, exchange] of cassette.exchanges.entries()) {
        const { request, response } = exchange;
        playing[number] = exchange;
        const body = edited(exchange);
        const reply = await send(baseOf(proxy, cassette) + request.path, {
          method: request.method,
          headers: {
            ...headersOf(request),
            ...headers,
            "x-respool-session": `cassette-${number}`,
            "x-cassette": `${number}`,
          },
          body: body ? JSON.stringify(body) : request.body === null ? undefined : bytesOf(request),
        });
        const bytes = Buffer.from(await reply.body.arrayBuffer());
        const outcome = reply.headers["x-respool"];
        outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
        if (reply.statusCode !== response.status || !bytes.equals(bytesOf(response)))
          wrong.push(
            `${cassette.name} #${turn}: ${outcome} ${reply.statusCode} ${outcome === "miss" ? bytes : ""}`,
          );
      }
    };
    const limit = pLimit(8);
    await Promise.all(cassettes.map((cassette, number) => limit(playOne, cassette, number)));
    return { wrong, outcomes };
  }

  const count = cassettes.flatMap(({ exchanges }) => exchanges).length;
  /** What `play` gives when every exchange is served faithfully, and with this outcome. */
  const all = (outcome) => ({ wrong: [], outcomes: { [outcome]: count } });
  return { api, play, all };
}
