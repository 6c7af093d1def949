// Replies as Gemini's Interactions API writes them.
import { sendFrames, sendJson } from "../upstream.ts";

const words = (text) => text.split(/(?<= )/);

export const saying = (text) => ({ type: "model_output", content: [{ type: "text", text }] });

export const interactionOf = (steps, id = "v1_ChdvdGNF") => ({
  id,
  status: steps.some(({ type }) => type === "function_call") ? "requires_action" : "completed",
  usage: { total_tokens: 20, total_input_tokens: 9, total_output_tokens: 4, total_thought_tokens: 7 },
  steps,
  object: "interaction",
  model: "gemini-2.5-flash",
});

export const eventFrame = (event) => `event: ${event.event_type}\ndata: ${JSON.stringify(event)}\n\n`;

function stepEvents({ content, ...step }, index, split) {
  const deltas = content
    ? split(content[0].text).map((text) => ({ type: "text", text }))
    : split(JSON.stringify(step.arguments)).map((piece) => ({ type: "arguments_delta", arguments: piece }));
  return [
    { index, step: content ? step : { ...step, arguments: {} }, event_type: "step.start" },
    ...deltas.map((delta) => ({ index, delta, event_type: "step.delta" })),
    { index, event_type: "step.stop" },
  ];
}

export function interactionFrames({ steps, ...interaction }, split = words) {
  const events = [
    { interaction: { id: interaction.id, status: "in_progress" }, event_type: "interaction.created" },
    ...steps.flatMap((step, index) => stepEvents(step, index, split)),
    { interaction, event_type: "interaction.completed" },
  ];
  return [...events.map(eventFrame), "event: done\ndata: [DONE]\n\n"];
}

export function sendInteraction({ body, response, number }, steps) {
  const interaction = interactionOf(steps, `v1_Chd${number}`);
  if (body.stream) sendFrames(response, interactionFrames(interaction));
  else sendJson(response, interaction);
}

/** For `upstream()`: a model that asks for the weather in Oslo and then reports it. */
export function interactionsWeather(call) {
  const forecast = /sunny|rainy/.exec(call.bytes.toString())?.[0];
  const use = { type: "function_call", id: "fc_1", name: "weather", arguments: { city: "Oslo" } };
  sendInteraction(call, [forecast ? saying(`It is ${forecast} in Oslo.`) : use]);
}
