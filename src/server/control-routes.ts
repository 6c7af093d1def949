import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import type { Context } from "hono";
import * as z from "zod";
import { type ProxyLink, placeholderOf, standbyGuard } from "../config/app-environment.js";
import { checkSettings } from "../config/schema.js";
import type { Settings } from "../config/settings.js";
import { RespoolError } from "../core/errors.js";
import { withCaller } from "../core/http/interception.js";
import { decodeText } from "../core/http/request.js";
import { spelled } from "../core/json/spelling.js";
import { isOff, isOffline, MODES, type Mode, marksLeftovers } from "../core/modes.js";
import type { Environment } from "../core/provider.js";
import { environmentSecrets } from "../redaction/environment-secrets.js";
import { ToolExchanges } from "../replay/tools/tool-exchanges.js";
import { type ToolBegin, toolBeginSchema, toolEndSchema } from "../replay/tools/tool-messages.js";
import { finishOptionsSchema, type RunOptions, runOptionsSchema } from "../runs/options.js";
import type { Run } from "../runs/run.js";
import { nextQuestion, verdictSchema } from "../runs/stub-callback.js";
import { stubSchema } from "../runs/stubs.js";
import { declarationSchema } from "../runs/suite.js";
import { suiteReportSchema } from "../upkeep/prune/test-sessions.js";
import { runAt } from "./address.js";
import type { ProxyParts } from "./api-route.js";
import { createApp, type Env, handlerOf } from "./app.js";
import { currentViewer } from "./current-viewer.js";
import type { Handler } from "./guarded-server.js";
import { TOKEN_ROUTE } from "./provider-variables.js";
import { readBody } from "./read-body.js";
import { reviewSuite, summarizeSuite, whyOneSession } from "./suite.js";

const textOf = async ({ env }: Context<Env>): Promise<string> =>
  Buffer.concat(await readBody(env.incoming)).toString() || "{}";

async function bodyAs<T>(
  context: Context<Env>,
  schema: z.ZodObject & z.ZodType<T>,
  text?: string,
  source = `body for ${context.req.path}`,
): Promise<T> {
  const { body, encoding } = decodeText(text ?? (await textOf(context)));
  if (encoding) throw new RespoolError("bad_body", "The body is not JSON. Send a JSON object.");
  return checkSettings<T>(schema, body, (name) => name, source);
}

/** A client may send its environment in place of `secrets`, and leave the rules for finding them to the proxy. */
function withSecrets<T extends { secrets?: string[] }>(
  schema: z.ZodObject,
): (context: Context<Env>) => Promise<T> {
  const extended = schema.extend({ environment: z.record(z.string(), z.string()).optional() });
  return async (context) => {
    const { environment = {}, ...body } = (await bodyAs(context, extended)) as T & {
      environment?: Environment;
    };
    return { ...(body as T), secrets: [...(body.secrets ?? []), ...environmentSecrets(environment)] };
  };
}
const readRunOptions = withSecrets<RunOptions>(runOptionsSchema);
const readSecrets = withSecrets<{ secrets?: string[]; tag?: string }>(
  z.object({ tag: z.string().optional() }),
);
const readToolBegin = withSecrets<ToolBegin>(toolBeginSchema);

/** Writes to the socket, since a `Response` with a body costs a web stream, and every test makes several such calls. */
function sendJson({ env }: Context<Env>, value: object | string, outcome?: string): Response {
  const body = Buffer.from(typeof value === "string" ? value : JSON.stringify(value));
  env.outgoing
    .writeHead(200, {
      "content-type": "application/json",
      "content-length": body.length,
      ...(outcome && { "x-respool": outcome }),
    })
    .end(body);
  return RESPONSE_ALREADY_SENT;
}

/** What a test runner in another language needs to know of a mode. */
const meaningOf = (mode: Mode) => ({
  isOff: isOff(mode),
  isOffline: isOffline(mode),
  marksLeftovers: marksLeftovers(mode),
});

/** Of these routes. It has nothing to do with the format of files. */
const PROTOCOL_VERSION = 1;

/** Every route of the proxy that is no call to an API or an MCP server. `env` is what the app would get without a proxy. */
export function controlRoutes(
  { engine, upstreams }: ProxyParts,
  settings: Settings,
  link: ProxyLink,
  env: Environment,
): Handler {
  const root = createApp();
  const tools = new ToolExchanges();
  const app = root.basePath("/_respool");

  app.get("/health", (context) =>
    sendJson(context, {
      respool: PROTOCOL_VERSION,
      mode: engine.settings.mode,
      counts: engine.journal.counts,
      ...upstreams.addresses.shown(),
    }),
  );

  // `respool mcp` names a server by its command, with paths counted from `root`.
  app.get("/project", (context) => {
    const { address } = context.env;
    const all = link.interception;
    // Where its tools are recorded, a server's own calls are a part of them, and no replay would make them.
    const forServer =
      all && isOff(runAt(engine, address).options.toolMode)
        ? { ...all, url: withCaller(all.url, address) }
        : undefined;
    return sendJson(context, {
      root: settings.root,
      hasTests: engine.hasOpenedRuns,
      interception: forServer,
    });
  });
  app.get("/guard", (context) => sendJson(context, standbyGuard(link, env)));
  // The token is a placeholder, so a live call that carries it fails with the name of the variable to set.
  root.post(`${TOKEN_ROUTE}/:variable`, (context) => {
    const token = placeholderOf(context.req.param("variable"));
    return sendJson(context, { access_token: token, token_type: "Bearer", expires_in: 3600 });
  });

  app.post("/runs", async (context) => {
    const { session, token } = context.env.address;
    const run = engine.open({ session, ...(await readRunOptions(context)) });
    const url = `http://${context.env.incoming.headers.host}${token ? `/t/${token}` : ""}/r/${run.id}/v1`;
    const { mode, toolMode } = run.options;
    return sendJson(context, { id: run.id, url, session: run.session.name, mode, toolMode });
  });
  app.get("/runs/:id", async (context) => {
    const run = engine.runWithId(context.req.param("id"));
    await run.appender?.flush();
    return sendJson(context, run.report());
  });
  app.post("/runs/:id/finish", async (context) => {
    const options = await bodyAs(context, finishOptionsSchema);
    const report = await engine.finish(engine.runWithId(context.req.param("id")), options);
    // A test runner has no use for the captured traffic, which may be large.
    return sendJson(
      context,
      context.req.query("entries") === "none" ? { ...report, entries: undefined } : report,
    );
  });

  const addStub = async (context: Context<Env>, run: () => Run): Promise<Response> => {
    const spec = await bodyAs(context, stubSchema, undefined, "stub");
    return sendJson(context, { id: run().stubs.add(spec)?.id });
  };
  app.post("/runs/:id/stubs", (context) => addStub(context, () => engine.runWithId(context.req.param("id"))));
  app.post("/stubs", (context) => addStub(context, () => runAt(engine, context.env.address)));
  app.post("/stubs/:id", async (context) => {
    const verdict = await bodyAs(context, verdictSchema);
    return sendJson(context, { request: await nextQuestion(context.req.param("id"), verdict) });
  });

  // A variable that is set while no run is open comes with the next one that opens.
  app.post("/secrets", async (context) => {
    const { secrets = [], tag = context.env.address.tag } = await readSecrets(context);
    engine.findRun({ ...context.env.address, tag })?.scrubber.secrets.declare(secrets);
    return sendJson(context, {});
  });

  app.post("/accepted", async (context) => {
    const { ids } = await bodyAs(context, z.object({ ids: z.array(z.string()) }));
    const replies = engine.findRun(context.env.address)?.acceptedReplies;
    return sendJson(context, Object.fromEntries(ids.map((id) => [id, replies?.changesOf(id)])));
  });

  app.get("/suite/modes", (context) =>
    sendJson(context, Object.fromEntries(MODES.map((mode) => [mode, meaningOf(mode)]))),
  );
  app.get("/suite", (context) => sendJson(context, { oneSession: whyOneSession(engine) }));
  app.get("/suite/:id/summary", (context) =>
    sendJson(context, { lines: summarizeSuite(engine, context.req.param("id")) }),
  );
  app.post("/suite/files", async (context) => {
    const declaration = await bodyAs(context, declarationSchema);
    engine.suite(declaration.suite).declare(declaration);
    return sendJson(context, {});
  });
  app.post("/suite", async (context) =>
    sendJson(context, {
      lines: await reviewSuite(engine, await bodyAs(context, suiteReportSchema)),
    }),
  );

  app.post("/tools/begin", async (context) => {
    const call = await readToolBegin(context);
    const tag = call.tag ?? context.env.address.tag;
    const decision = await tools.begin(runAt(engine, context.env.address), { ...call, tag });
    if (decision.action !== "replay") return sendJson(context, decision);
    // `respool mcp` is JavaScript too, and has to spell the output itself.
    if (call.remote) return sendJson(context, decision, "replayed");
    const { spelling, output, ...rest } = decision;
    if (!spelling || output === undefined) return sendJson(context, { ...rest, output }, "replayed");
    return sendJson(
      context,
      `${JSON.stringify(rest).slice(0, -1)},"output":${spelled(output, spelling)}}`,
      "replayed",
    );
  });
  app.post("/tools/end", async (context) => {
    const text = await textOf(context);
    const ended = await tools.end({
      text: text.replace(/^\uFEFF/, ""),
      ...(await bodyAs(context, toolEndSchema, text)),
    });
    return sendJson(context, ended, ended.file ? "recorded" : "passed");
  });

  const viewer = currentViewer(engine.settings, engine.secrets, async (secrets) => {
    const { viewerRoutes } = await import("../viewer/routes.js");
    return viewerRoutes(engine.settings, secrets, engine);
  });
  app.on("GET", ["/ui/*", "/viewer/*"], async (context) => (await viewer()).fetch(context.req.raw));

  root.notFound(({ req }) => {
    throw new RespoolError(
      "not_found",
      `respool has no route ${req.method} ${req.path}. The base URL must end in /v1, as in /v1, /s/<URL-encoded session>/v1 or /u/<upstream>/v1.`,
      404,
    );
  });
  return handlerOf(root);
}
