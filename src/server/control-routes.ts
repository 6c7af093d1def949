import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import type { Context } from "hono";
import * as z from "zod";
import { checkSettings } from "../config/schema.js";
import { RespoolError } from "../core/errors.js";
import { decodeText } from "../core/http/request.js";
import { spelled } from "../core/json/spelling.js";
import { isOff, isOffline, MODES, type Mode, marksLeftovers } from "../core/modes.js";
import { environmentSecrets } from "../redaction/environment-secrets.js";
import { ToolExchanges } from "../replay/tools/tool-exchanges.js";
import {
  type ToolBegin,
  type ToolEnd,
  toolBeginSchema,
  toolEndSchema,
} from "../replay/tools/tool-messages.js";
import {
  type FinishOptions,
  finishOptionsSchema,
  type RunOptions,
  runOptionsSchema,
} from "../runs/options.js";
import type { Run } from "../runs/run.js";
import { nextQuestion, type Verdict, verdictSchema } from "../runs/stub-callback.js";
import { type StubSpec, stubSchema } from "../runs/stubs.js";
import { type Declaration, declarationSchema } from "../runs/suite.js";
import { type SuiteReport, suiteReportSchema } from "../upkeep/prune/test-sessions.js";
import { runAt } from "./address.js";
import type { ProxyParts } from "./api-route.js";
import type { App, Env } from "./app.js";
import { currentViewer } from "./current-viewer.js";
import { readBody } from "./read-body.js";
import { reviewSuite, summarizeSuite, whyOneSession } from "./suite.js";

const textOf = async ({ env }: Context<Env>): Promise<string> =>
  Buffer.concat(await readBody(env.incoming)).toString() || "{}";

async function bodyAs<T>(
  context: Context<Env>,
  schema: z.ZodObject,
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
    const { environment = {}, ...body } = await bodyAs<T & { environment?: Record<string, string> }>(
      context,
      extended,
    );
    return { ...(body as T), secrets: [...(body.secrets ?? []), ...environmentSecrets(environment)] };
  };
}
const readRunOptions = withSecrets<RunOptions>(runOptionsSchema);
const readSecrets = withSecrets<{ secrets?: string[]; tag?: string }>(
  z.object({ tag: z.string().optional() }),
);
const readToolBegin = withSecrets<ToolBegin>(toolBeginSchema);

/** Writes to the socket, since a `Response` with a body costs a web stream, and every test makes several such calls. */
export function sendJson({ env }: Context<Env>, value: object | string, outcome?: string): Response {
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

/** The proxy's own routes, under `/_respool/`. */
export function mountControlRoutes(root: App, { engine, upstreams }: ProxyParts): void {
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
    const options = await bodyAs<FinishOptions>(context, finishOptionsSchema);
    const report = await engine.finish(engine.runWithId(context.req.param("id")), options);
    // A test runner has no use for the captured traffic, which may be large.
    return sendJson(
      context,
      context.req.query("entries") === "none" ? { ...report, entries: undefined } : report,
    );
  });

  const addStub = async (context: Context<Env>, run: () => Run): Promise<Response> => {
    const spec = await bodyAs<StubSpec>(context, stubSchema, undefined, "stub");
    return sendJson(context, { id: run().stubs.add(spec)?.id });
  };
  app.post("/runs/:id/stubs", (context) => addStub(context, () => engine.runWithId(context.req.param("id"))));
  app.post("/stubs", (context) => addStub(context, () => runAt(engine, context.env.address)));
  app.post("/stubs/:id", async (context) => {
    const verdict = await bodyAs<Verdict>(context, verdictSchema);
    return sendJson(context, { request: await nextQuestion(context.req.param("id"), verdict) });
  });

  // A variable that is set while no run is open comes with the next one that opens.
  app.post("/secrets", async (context) => {
    const { secrets = [], tag = context.env.address.tag } = await readSecrets(context);
    engine.findRun({ ...context.env.address, tag })?.scrubber.secrets.declare(secrets);
    return sendJson(context, {});
  });

  app.post("/accepted", async (context) => {
    const { ids } = await bodyAs<{ ids: string[] }>(context, z.object({ ids: z.array(z.string()) }));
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
    const declaration = await bodyAs<Declaration>(context, declarationSchema);
    engine.suite(declaration.suite).declare(declaration);
    return sendJson(context, {});
  });
  app.post("/suite", async (context) =>
    sendJson(context, {
      lines: await reviewSuite(engine, await bodyAs<SuiteReport>(context, suiteReportSchema)),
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
      ...(await bodyAs<ToolEnd>(context, toolEndSchema, text)),
    });
    return sendJson(context, ended, ended.file ? "recorded" : "passed");
  });

  const viewer = currentViewer(engine.settings, engine.secrets, async (secrets) => {
    const { viewerRoutes } = await import("../viewer/routes.js");
    return viewerRoutes(engine.settings, secrets, engine);
  });
  app.on("GET", ["/ui/*", "/viewer/*"], async (context) => (await viewer()).fetch(context.req.raw));
}
