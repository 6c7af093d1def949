import type { Dialect } from "../../core/dialect.js";
import { isObject } from "../../core/json/values.js";
import { gemini } from "../gemini/index.js";
import { withoutProject } from "./routes.js";

/** These routes carry the bodies of other APIs. */
const FOREIGN = /awPredict$|\/(chat\/completions|responses)$|\/interactions(\/|$)/;

/** Gemini's bodies below a project, and whatever else Vertex AI serves in Google's own format. */
export const vertexGemini: Dialect = {
  ...gemini,
  name: "vertex-gemini",
  claims: ({ upstream, path }) => upstream === "vertex" && !FOREIGN.test(path),
  key: {
    ...gemini.key,
    path: withoutProject,
    parts(request) {
      const body = gemini.key.parts(request);
      // A cache and a batch name their model in full.
      return isObject(body) && typeof body.model === "string"
        ? { ...body, model: withoutProject(`/${body.model}`) }
        : body;
    },
  },
  // Vertex AI makes embeddings and images with `predict`.
  effects: {
    isStateful: (request) =>
      !/:(predict|computeTokens)$/.test(request.path) && gemini.effects.isStateful(request),
  },
};
