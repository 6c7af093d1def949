import type { RecordedRequest } from "../../core/http/exchange.js";
import { asObject, asString } from "../../core/json/values.js";

/** RFC 9110, 9.2.1. */
const SAFE_METHOD = /^(GET|HEAD|OPTIONS|TRACE|QUERY)$/;
const GRAPHQL_QUERY = /^\s*(#.*\s+)*(\{|(query|fragment)\b)/;

function isGraphQlQuery(operation: unknown): boolean {
  const text = asString(asObject(operation)?.query) ?? "";
  return GRAPHQL_QUERY.test(text) && text.includes("{") && !/\bmutation\b/.test(text);
}

/** Whether a request to a server that nothing is known of may change what later ones get. */
export const mayWrite = ({ method, body }: RecordedRequest): boolean =>
  !SAFE_METHOD.test(method) && ![body].flat().every(isGraphQlQuery);
