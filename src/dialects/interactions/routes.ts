import { bodyOf, type RecordedRequest } from "../../core/http/exchange.js";
import { asString } from "../../core/json/values.js";

/** On Vertex AI the path starts with a project. Other routes below an interaction, such as its tokens, do not match. */
export const ROUTE =
  /^\/v1(?:\/v\d\w*)?(?:\/projects\/[^/]+\/locations\/[^/]+)?\/interactions(?:\/([^/:]+)(?:\/cancel)?)?$/;

/** The interaction that a call fetches, cancels or deletes. */
export const idInPath = ({ path }: RecordedRequest): string | undefined => ROUTE.exec(path)?.[1];

export const creates = (request: RecordedRequest): boolean => request.method === "POST" && !idInPath(request);

export const previousOf = (request: RecordedRequest): string | undefined =>
  asString(bodyOf(request).previous_interaction_id) || undefined;
