import { Hono } from "hono";
import { addCosts } from "../core/dollars.js";
import { errorBody, kindOfError, messageOf, RespoolError } from "../core/errors.js";
import type { Prices } from "../core/prices.js";
import { openRedacted } from "../dialects/index.js";
import { RESULTS_DIR } from "../evals/results.js";
import type { Engine } from "../pipeline/engine.js";
import type { Secrets } from "../redaction/secrets.js";
import type { SessionListing } from "../store/listing.js";
import { ASSETS, assetResponse, PAGE_HEADERS } from "./assets.js";
import { missView } from "./miss-view.js";
import { numberIn, pageOf } from "./paging.js";
import { resultsRoutes } from "./results-routes.js";
import { Search } from "./search.js";
import { sessionRoutes } from "./session-routes.js";
import { watchTraffic } from "./traffic.js";
import type { Overview } from "./wire.js";

const NEWEST = 8;
const SHOWN_DAMAGED = 10;

function overviewOf(sessions: SessionListing[]): Omit<Overview, "dir" | "live"> {
  const rows = sessions.map(({ row }) => row);
  const sum = (field: "calls" | "tools" | "tokens"): number => rows.reduce((sum, row) => sum + row[field], 0);
  const newest = rows.toSorted((a, b) => ((a.recordedAt ?? "") < (b.recordedAt ?? "") ? 1 : -1));
  return {
    sessions: rows.length,
    calls: sum("calls"),
    tools: sum("tools"),
    tokens: sum("tokens"),
    ...addCosts(rows),
    newest: newest.slice(0, NEWEST),
    damaged: pageOf(
      sessions.flatMap(({ damaged }) => damaged),
      0,
      SHOWN_DAMAGED,
    ),
  };
}

/**
 * The page, at `/_respool/ui`, and its data. No route changes anything.
 * The data is under `/_respool/viewer/`, because the guard lets other sites link to anything under `ui`.
 */
export function viewerRoutes(
  { dir, prices }: { dir: string; prices?: Prices },
  secrets: Secrets,
  engine?: Engine,
  resultsDir = RESULTS_DIR,
): Hono {
  const catalog = openRedacted(dir, secrets, prices);
  const search = new Search();
  const traffic = engine && watchTraffic(engine);
  const app = new Hono().basePath("/_respool");

  app.use(async (context, next) => {
    await next();
    for (const [name, value] of Object.entries(PAGE_HEADERS)) context.res.headers.set(name, value);
  });

  app.get("/ui", () => assetResponse("index.html"));
  app.get("/ui/", (context) => context.redirect("../ui"));
  for (const asset of ASSETS) app.get(`/ui/${asset}`, () => assetResponse(asset));

  app.get("/viewer/overview", async (context) => {
    const sessions = await catalog.scan(context.req.query("revision"));
    return context.json<Overview>({
      dir: catalog.store.root,
      live: traffic !== undefined,
      ...overviewOf(sessions),
    });
  });
  app.get("/viewer/sessions", async (context) => {
    const sessions = await catalog.scan(context.req.query("revision"));
    const found = await search.sessions(sessions, context.req.query("q") ?? "");
    return context.json(pageOf(found, 0, numberIn(context, "limit") || undefined));
  });
  app.route("/viewer", sessionRoutes(catalog, secrets, prices));
  app.route("/viewer", resultsRoutes(resultsDir, secrets));

  if (traffic)
    app.get("/viewer/traffic", (context) => context.json(traffic.after(numberIn(context, "after") ?? 0)));
  app.get("/viewer/miss", (context) => {
    const problem = traffic?.problem(numberIn(context, "id") ?? 0);
    if (problem) return context.json(missView(problem));
    throw new RespoolError(
      "unknown_miss",
      "This miss is gone: a proxy keeps its last 100, until it stops.",
      404,
    );
  });

  app.notFound(({ req }) => {
    const proxy = traffic ? "" : " It answers no API calls: for those, run `respool serve`.";
    throw new RespoolError(
      "not_found",
      `The viewer has no route ${req.method} ${req.path}. Its page is /_respool/ui.${proxy}`,
      404,
    );
  });
  app.onError((error) => {
    const { code, status } = kindOfError(error);
    return Response.json(errorBody(messageOf(error), `respool_${code}`), { status });
  });
  return app;
}
