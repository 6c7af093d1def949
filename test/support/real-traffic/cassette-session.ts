import { destinationAt } from "../../../src/config/upstreams.ts";
import { recordedResponse } from "../../../src/core/http/exchange.ts";
import { decodeRequest } from "../../../src/core/http/request.ts";
import { providerNamed } from "../../../src/dialects/index.ts";
import { sessionOf } from "../../../src/transcript/session.ts";
import { summarizeHttp } from "../../../src/transcript/summary.ts";
import { bytesOf, headersOf } from "./traffic.ts";

/** A cassette's exchanges as entries, a second apart. */
export const cassetteEntries = ({ name, tags, exchanges }) =>
  Promise.all(
    exchanges.map(async (exchange, index) => {
      const request = await decodeRequest({
        method: exchange.request.method,
        target: exchange.request.path,
        ...(providerNamed(tags?.[0]) && destinationAt(providerNamed(tags[0]), exchange.request.path)),
        contentType: headersOf(exchange.request)["content-type"],
        bytes: bytesOf(exchange.request),
      });
      const { status } = exchange.response;
      const response = recordedResponse(status, headersOf(exchange.response), bytesOf(exchange.response));
      return {
        recording: {
          respool: 1,
          kind: "http",
          summary: summarizeHttp(request, response),
          session: name,
          recordedAt: new Date(Date.UTC(2026, 0, 1, 0, 0, index)).toISOString(),
          durationMs: 500,
          request,
          response,
        },
      };
    }),
  );

/** A cassette of `loadCassettes()` as a Session, in memory. */
export const cassetteSession = async (cassette) => sessionOf(cassette.name, await cassetteEntries(cassette));
