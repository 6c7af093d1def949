// An app may build a model of its own, with instructions in it, and then ask that model by its name.

import { digest } from "../../core/digest.js";
import { RespoolError } from "../../core/errors.js";
import { bodyOf } from "../../core/http/exchange.js";
import { asString, canonicalJson, type Json, omit } from "../../core/json/values.js";
import { isHiddenContext } from "../../redaction/context-tokens.js";
import type { ServerState } from "../server-state.js";

const BUILDS = /^\/v1\/api\/(create|copy)$/;

const nameOf = (model: Json | undefined): string => (asString(model) ?? "").replace(/:latest$/, "");

/** What a run has built a model from counts in the keys of its calls to that model. */
export function ownModels(): ServerState {
  const recipes = new Map<string, string>();
  return {
    historyDigest: (request) =>
      BUILDS.test(request.path) ? undefined : recipes.get(nameOf(bodyOf(request).model)),
    marksFor: (_exchange, { scope }) => (scope.held ? { held: asString(scope.held) } : undefined),
    note({ request, response }) {
      if (!BUILDS.test(request.path) || response().status >= 400) return;
      const body = omit(bodyOf(request), ["stream"]);
      const base = recipes.get(nameOf(body.from ?? body.source)) ?? null;
      recipes.set(nameOf(body.model ?? body.destination), digest(canonicalJson([body, base])));
    },
    async forward(request, send) {
      if (!isHiddenContext(bodyOf(request).context)) return { live: await send() };
      throw new RespoolError(
        "history_lost",
        "This call carries on from a replayed reply whose context was not stored, because its tokens spelled a secret. Record the whole dialogue again, with RESPOOL_MODE=record.",
      );
    },
    startOver: () => recipes.clear(),
  };
}
