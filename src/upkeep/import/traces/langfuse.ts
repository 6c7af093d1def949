// Langfuse's observations as spans, with the attributes that Langfuse gives the same facts over OTLP.
import { asObject, asString, fieldsOf, type JsonObject, omit } from "../../../core/json/values.js";
import { COPIED_FIELDS } from "../../../dialects/traced/payloads.js";
import { timeFrom } from "../interaction.js";
import { attributesBelow, decoded, objectAt, type Span } from "./span.js";

/** Langfuse keeps these in `metadata`, beside what the app put there. */
const NOT_THE_APPS = ["attributes", "resourceAttributes", "scope"];

/** Splits an observation's metadata into what Langfuse's wrapper noted of the call, and what the app put there. */
export function splitMetadata(span: Span): { ofCall: JsonObject; ofApp: JsonObject } {
  const all = {
    ...objectAt(span, "langfuse.observation.metadata"),
    ...attributesBelow(span, "langfuse.observation.metadata."),
  };
  const isResponse = /^(completed|incomplete)$/.test(asString(all.status) ?? "") && "tools" in all;
  const hasFormat = asObject(decoded(all.response_format))?.type !== undefined;
  const ofApp = omit(all, [...(isResponse ? COPIED_FIELDS : []), ...(hasFormat ? ["response_format"] : [])]);
  return { ofCall: omit(all, Object.keys(ofApp)), ofApp };
}

export function isObservation(value: JsonObject): boolean {
  const { id, type, traceId } = fieldsOf(value);
  return typeof id === "string" && typeof traceId === "string" && /^[A-Z]+$/.test(asString(type) ?? "");
}

/** Bulk exports write UTC with a space and without a zone. */
const timeOf = (value: unknown): number | undefined =>
  timeFrom(asString(value)?.replace(/^([\d-]+)[ T]([\d:.]+)$/, "$1T$2Z"));

/** `trace` is the trace that holds the observation, where the file has that. */
export function spanOfObservation(observation: JsonObject, trace: JsonObject, file: string): Span {
  const fields = fieldsOf(observation);
  const { sessionId, userId, metadata: ofTrace } = fieldsOf(trace);
  const metadata = asObject(decoded(fields.metadata)) ?? {};
  return {
    id: `${fields.traceId}/${fields.id}`,
    parentId: fields.parentObservationId ? `${fields.traceId}/${fields.parentObservationId}` : undefined,
    name: asString(fields.name) ?? "",
    start: timeOf(fields.startTime),
    end: timeOf(fields.endTime),
    attributes: {
      ...asObject(decoded(metadata.attributes)),
      "langfuse.observation.type": asString(fields.type)?.toLowerCase(),
      "langfuse.observation.input": fields.input,
      "langfuse.observation.output": fields.output,
      "langfuse.observation.model.name": fields.model ?? fields.providedModelName,
      "langfuse.observation.model.parameters": fields.modelParameters,
      "langfuse.observation.usage_details": fields.usageDetails ?? fields.usage,
      "langfuse.observation.level": fields.level,
      "langfuse.observation.status_message": fields.statusMessage,
      "langfuse.observation.metadata": omit(metadata, NOT_THE_APPS),
      "langfuse.trace.metadata": omit(asObject(decoded(ofTrace)) ?? {}, NOT_THE_APPS),
      "langfuse.session.id": fields.sessionId || sessionId,
      "langfuse.user.id": fields.userId || userId,
    },
    library: asString(asObject(decoded(metadata.scope))?.name),
    hasDroppedAttributes: false,
    events: [],
    file,
  };
}
