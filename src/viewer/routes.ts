import { randomUUID } from "node:crypto";
import { type Context, Hono } from "hono";
import type { ServedProvider } from "../config/upstreams.js";
import { addCosts } from "../core/dollars.js";
import { errorBody, kindOfError, messageOf, RespoolError } from "../core/errors.js";
import type { Prices } from "../core/prices.js";
import { RESULTS_DIR } from "../evals/results.js";
import type { Secrets } from "../redaction/secrets.js";
import type { Engine } from "../runs/engine.js";
import type { SessionListing } from "../store/catalog/listing.js";
import { openRedacted } from "../transcript/open-redacted.js";
import { ASSETS, assetResponse, PAGE_HEADERS } from "./assets.js";
import { numberIn, pageOf } from "./paging.js";
import { ResultsFolder } from "./results/folder.js";
import { resultsRoutes } from "./results/routes.js";
import type { EvaluationList } from "./results/wire.js";
import { Search } from "./search.js";
import { sessionRoutes } from "./session-routes.js";
import { TrafficView } from "./traffic.js";
import { Watch } from "./watch.js";
import type { Overview, Pulse } from "./wire.js";

const NEWEST = 8;
const SHOWN_DAMAGED = 10;

function overviewOf(sessions: SessionListing[]): Omit<Overview, "dir"> {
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
  { dir, prices, providers }: { dir: string; prices?: Prices; providers?: ServedProvider[] },
  secrets: Secrets,
  engine?: Engine,
  resultsDir = RESULTS_DIR,
): Hono {
  const catalog = openRedacted(dir, secrets, prices);
  const search = new Search();
  const traffic = engine && new TrafficView(engine, catalog, secrets, providers);
  const results = new ResultsFolder(resultsDir, secrets);
  const watch = new Watch(async () => ({
    evaluations: await results.links(),
    sessions: await catalog.scan(),
  }));
  const current = ({ req }: Context) => watch.current(req.query("revision"));
  const server = randomUUID();
  const app = new Hono().basePath("/_respool");

  app.use(async (context, next) => {
    await next();
    for (const [name, value] of Object.entries(PAGE_HEADERS)) context.res.headers.set(name, value);
  });

  app.get("/ui", () => assetResponse("index.html"));
  app.get("/ui/", (context) => context.redirect("../ui"));
  for (const asset of ASSETS) app.get(`/ui/${asset}`, () => assetResponse(asset));

  app.get("/viewer/pulse", (context) => {
    // A page that outlived a proxy counted that one's calls.
    const known = context.req.query("server") === server ? numberIn(context, "after") : 0;
    return context.json<Pulse>({
      server,
      revision: watch.revision(),
      traffic: traffic?.after(known ?? 0),
    });
  });
  app.get("/viewer/overview", async (context) => {
    const { sessions } = await current(context);
    return context.json<Overview>({ dir: secrets.text(catalog.store.root), ...overviewOf(sessions) });
  });
  app.get("/viewer/sessions", async (context) => {
    const { sessions } = await current(context);
    const found = await search.sessions(sessions, context.req.query("q") ?? "");
    return context.json(pageOf(found, 0, numberIn(context, "limit") || undefined));
  });
  app.get("/viewer/evaluations", async (context) => {
    const { evaluations } = await current(context);
    return context.json<EvaluationList>({ dir: secrets.text(results.dir), evaluations });
  });
  app.route("/viewer", sessionRoutes(catalog, secrets, prices));
  app.route("/viewer", resultsRoutes(results));

  if (traffic)
    app.get("/viewer/miss", (context) =>
      context.json(traffic.miss(numberIn(context, "id") ?? 0, context.req.query("at"))),
    );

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
    return Response.json(errorBody(secrets.slugs(messageOf(error)), `respool_${code}`), { status });
  });
  return app;
}
