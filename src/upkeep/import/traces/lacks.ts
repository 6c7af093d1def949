/** What a trace may lack of a call, by its name in `traced.lacks`, with the words of the report. */
export const LACKS = {
  input: "without the messages that were sent",
  history: "without the earlier messages, which were taken from the calls and tools before",
  link: "without the earlier messages, so joined to the call before by the session's id",
  earlier: "without the earlier messages, which the provider held",
  instructions: "without any instructions, which the library left out of a Responses call",
  media: "with an image or a file that Langfuse keeps outside the trace",
  reply: "without the reply, so stored as failed",
  "own-reply": "without the reply, which was taken from the next call's history",
  calls: "without the reply's tool calls, whose results the next call holds",
  truncated: "with content that was cut short. Raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT",
  attributes: "with attributes that the exporter dropped. Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT",
  hidden: "with content that the instrumentation hid",
  tools: "without the definitions of the tools that were called",
  model: "without the model's name",
  usage: "without token counts",
  status: "that failed without an HTTP status, so stored as 500",
  time: "without a time, so dated today",
} as const;

export type Lack = keyof typeof LACKS;
