// A scripted model that runs a task's commands one by one, with whatever shell tool the agent offers.
import { type WebSocket, WebSocketServer } from "ws";
import { calls, eventsFor, frameOf, newId, responseFor, says } from "../../support/replies.ts";
import { sendFrames, sendJson, startUpstream } from "../../support/upstream.ts";

export interface Script {
  /** The agent's shell tool, and its arguments for a command. */
  shell: { name: string; input(command: string): object | string };
  commands: string[];
  answer: string;
}

function sendMessage({ body, response }, block) {
  const isText = block.type === "text";
  const stop_reason = isText ? "end_turn" : "tool_use";
  const usage = { input_tokens: 100, output_tokens: 10 };
  const message = { id: newId("msg"), type: "message", role: "assistant", model: body.model, usage };
  if (!body.stream) return sendJson(response, { ...message, content: [block], stop_reason });
  const [start, delta] = isText
    ? [{ text: "" }, { type: "text_delta", text: block.text }]
    : [{ input: {} }, { type: "input_json_delta", partial_json: JSON.stringify(block.input) }];
  const events = [
    { type: "message_start", message: { ...message, content: [], stop_reason: null } },
    { type: "content_block_start", index: 0, content_block: { ...block, ...start } },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason }, usage },
    { type: "message_stop" },
  ];
  sendFrames(response, events.map(frameOf));
}

/** The next call, or the last word. A request without tools asks for something on the side, such as a title. */
function nextStep({ shell, commands, answer }: Script, request: string) {
  if (!request.includes(`"name":"${shell.name}"`)) return "A small task";
  const command = commands[request.match(/"type":"(\w+_call_output|tool_result)"/g)?.length ?? 0];
  return command ? { input: shell.input(command) } : answer;
}

function nextItem(script: Script, request: string) {
  const step = nextStep(script, request);
  if (typeof step === "string") return says(step);
  const call = calls(script.shell.name, step.input);
  if (typeof step.input !== "string") return call;
  return { ...call, type: "custom_tool_call", arguments: undefined, input: step.input };
}

/** Codex talks over a WebSocket, where each turn carries only what is new. */
function answerTurns(socket: WebSocket, script: Script) {
  const histories = new Map<string, string>();
  socket.on("message", (data) => {
    const body = JSON.parse(String(data));
    const history = `${histories.get(body.previous_response_id) ?? ""}${data}`;
    const response = responseFor(body, body.generate === false ? [] : [nextItem(script, history)]);
    histories.set(response.id, history);
    for (const event of eventsFor(response)) socket.send(JSON.stringify(event));
  });
}

export async function startModel(script: Script) {
  const upstream = await startUpstream((call) => {
    const { method, path, body, response } = call;
    if (method !== "POST" || !path.startsWith("/v1/"))
      return sendJson(response, { error: { message: "Not scripted." } }, 404);
    if (!path.endsWith("/messages")) return nextItem(script, JSON.stringify(body));
    const step = nextStep(script, JSON.stringify(body));
    sendMessage(
      call,
      typeof step === "string"
        ? { type: "text", text: step }
        : { type: "tool_use", id: newId("toolu"), name: script.shell.name, ...step },
    );
  });
  new WebSocketServer({ server: upstream.server, path: "/v1/responses" }).on("connection", (socket) =>
    answerTurns(socket, script),
  );
  let contacts = 0;
  for (const event of ["request", "upgrade"]) upstream.server.on(event, () => contacts++);
  return { ...upstream, contacts: () => contacts };
}
