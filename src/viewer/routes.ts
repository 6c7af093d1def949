import { randomUUID } from "node:crypto";
import { Hono } from "hono";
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
import { numberIn, pageOf, type Query } from "./paging.js";
import { ResultsFolder } from "./results/folder.js";
import { resultsViews } from "./results/views.js";
import { Search } from "./search.js";
import { sessionViews } from "./session-views.js";
import { TrafficView } from "./traffic.js";
import { Watch } from "./watch.js";

const NEWEST = 8;
const SHOWN_DAMAGED = 10;

function overviewOf(sessions: SessionListing[]) {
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

type Project = { dir: string; prices?: Prices; providers?: ServedProvider[] };

/** Each function answers the route of its name, with a `Response` or with a value to send as JSON. */
function viewsOf({ dir, prices, providers }: Project, secrets: Secrets, resultsDir: string, engine?: Engine) {
  const catalog = openRedacted(dir, secrets, prices);
  const search = new Search();
  const traffic = engine && new TrafficView(engine, catalog, secrets, providers);
  const results = new ResultsFolder(resultsDir, secrets);
  const watch = new Watch(async () => ({
    evaluations: await results.links(),
    sessions: await catalog.scan(),
  }));
  // It differs after a restart, and after a change to the config.
  const server = randomUUID();
  return {
    /** The page asks for this again and again, and fetches every view anew when `server` or `revision` changes. */
    pulse(query: Query) {
      // A page that outlived a proxy counted that one's calls.
      const known = query.server === server ? numberIn(query, "after") : 0;
      return { server, revision: watch.revision(), traffic: traffic?.after(known ?? 0) };
    },
    async overview({ revision }: Query) {
      const { sessions } = await watch.current(revision);
      return { dir: secrets.text(catalog.store.root), ...overviewOf(sessions) };
    },
    async sessions(query: Query) {
      const { sessions } = await watch.current(query.revision);
      return pageOf(await search.sessions(sessions, query.q ?? ""), 0, numberIn(query, "limit") || undefined);
    },
    async evaluations({ revision }: Query) {
      const { evaluations } = await watch.current(revision);
      return { dir: secrets.text(results.dir), evaluations };
    },
    ...sessionViews(catalog, secrets, prices),
    ...resultsViews(results),
    ...(traffic && { miss: (query: Query) => traffic.miss(numberIn(query, "id") ?? 0, query.at) }),
  };
}

type AllViews = Required<ReturnType<typeof viewsOf>>;

/** What the page gets from each route. */
export type Views = { [Name in keyof AllViews]: Awaited<ReturnType<AllViews[Name]>> };

/**
 * The page, at `/_respool/ui`, and its data. No route changes anything.
 * The data is under `/_respool/viewer/`, because the guard lets other sites link to anything under `ui`.
 */
export function viewerRoutes(
  project: Project,
  secrets: Secrets,
  engine?: Engine,
  results = RESULTS_DIR,
): Hono {
  const app = new Hono().basePath("/_respool");

  app.use(async (context, next) => {
    await next();
    for (const [name, value] of Object.entries(PAGE_HEADERS)) context.res.headers.set(name, value);
  });

  app.get("/ui", () => assetResponse("index.html"));
  app.get("/ui/", (context) => context.redirect("../ui"));
  for (const asset of ASSETS) app.get(`/ui/${asset}`, () => assetResponse(asset));

  for (const [name, view] of Object.entries(viewsOf(project, secrets, results, engine))) {
    app.get(`/viewer/${name}`, async ({ req }) => {
      const answer = await view(req.query());
      return answer instanceof Response ? answer : Response.json(answer);
    });
  }

  app.notFound(({ req }) => {
    const proxy = engine ? "" : " It answers no API calls: for those, run `respool serve`.";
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
