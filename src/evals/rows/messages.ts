// A conversation's items as the chat messages of a row.

import type { Json } from "../../core/json/values.js";
import type { CallItem, Conversation, Item, Part, ToolCall } from "../../core/turn.js";
import { generatedImage, ownFailure, speakerOf, statedStatus } from "../../dialects/items/facts.js";
import type { ContentPart, Message, MessageCall } from "./schema.js";

const text = (value: string): ContentPart => ({ type: "text", text: value });
const mention = (kind: string, name?: string): ContentPart => text(name ? `[${kind}: ${name}]` : `[${kind}]`);

/** A row holds only text and images, so anything else is mentioned in words. */
function contentPart(part: Part): ContentPart {
  switch (part.type) {
    case "text":
    case "refusal":
      return text(part.text);
    case "image": {
      const { url, detail, fileId } = part;
      if (!url) return mention("image", fileId);
      return { type: "image_url", image_url: { url, ...(detail && detail !== "auto" && { detail }) } };
    }
    case "file":
      return mention("file", part.filename ?? part.url ?? part.fileId);
    case "audio":
      return part.transcript ? text(part.transcript) : mention("audio");
    case "other":
      return text(JSON.stringify(part.raw));
  }
}

/** One text is a string, however the client wrapped it. */
function contentOf(parts: Part[]): Message["content"] {
  const converted = parts.map(contentPart);
  const [first = text(""), second] = converted;
  return first.type === "text" && !second ? first.text : converted;
}

const spokenText = (parts: Part[]): string =>
  parts
    .map(contentPart)
    .map((part) => (part.type === "text" ? part.text : "[image]"))
    .join("");

const asText = (value: Json): string => (typeof value === "string" ? value : JSON.stringify(value));

/** What came of a call. A hosted tool that shows no output has only its status to show. */
function resultContent({ call, result, output, error }: ToolCall): Message["content"] {
  if (result?.parts.some(({ type }) => type !== "other")) return contentOf(result.parts);
  const image = generatedImage(call);
  if (image) return contentOf([{ type: "image", url: image }]);
  if (output != null && asText(output) !== "{}") return asText(output);
  if (!result && ownFailure(call)) return asText({ error: error?.message });
  return asText({ status: statedStatus(result ?? call) ?? "completed" });
}

/** eval-protocol knows only function calls, so every kind of call takes that form. */
function messageCall({ tool, name, arguments: given }: CallItem, id: string): MessageCall {
  const text = tool === "custom" ? JSON.stringify({ input: given }) : given;
  return { id, type: "function", function: { name, arguments: text } };
}

const joined = (...texts: (string | null | undefined)[]): string => texts.filter(Boolean).join("\n\n");

/**
 * Folds items into chat messages. It goes by their order alone, because a list of input items
 * does not say where one response ended and the next began.
 */
class Dialogue {
  readonly messages: Message[] = [];
  /** For each assistant message, the item that it began with. */
  readonly openers: (Item | undefined)[] = [];
  /** The assistant message that further calls join. */
  #speaking: (Message & { content: string }) | undefined;
  #opener: Item | undefined;
  /** Its calls await the app's results, so nothing may come between. */
  #awaitsResults = false;
  /** The results of its calls that the provider ran. */
  #hostedResults: Message[] = [];

  think(item: Item, text: string): void {
    const speaking = this.#speak(item);
    if (text) speaking.reasoning_content = joined(speaking.reasoning_content, text);
  }

  say(item: Item, text: string): void {
    const speaking = this.#speak(item);
    speaking.content = joined(speaking.content, text);
  }

  call(item: Item, call: MessageCall, hostedResult: Message | undefined): void {
    const speaking = this.#speaking ?? this.#speak(item);
    speaking.tool_calls ??= [];
    speaking.tool_calls.push(call);
    if (hostedResult) this.#hostedResults.push(hostedResult);
    else this.#awaitsResults = true;
  }

  /** A message from anyone but the assistant. */
  hear(message: Message): void {
    this.endTurn();
    this.messages.push(message);
  }

  endTurn(): void {
    const speaking = this.#speaking;
    // Encrypted reasoning with nothing after it leaves no message.
    if (speaking && (speaking.content || speaking.tool_calls || speaking.reasoning_content)) {
      this.messages.push(speaking, ...this.#hostedResults);
      this.openers.push(this.#opener);
    }
    [this.#speaking, this.#awaitsResults, this.#hostedResults] = [undefined, false, []];
  }

  #speak(item: Item): Message & { content: string } {
    if (!this.#awaitsResults && (this.#speaking?.content || this.#speaking?.tool_calls)) this.endTurn();
    if (!this.#speaking) this.#opener = item;
    this.#speaking ??= { role: "assistant", content: "" };
    return this.#speaking;
  }
}

export function messagesOf({ items, toolCalls }: Conversation): Pick<Dialogue, "messages" | "openers"> {
  const pairs = new Map<Item | undefined, ToolCall>();
  for (const [index, paired] of toolCalls.entries()) {
    // The older `function_call` has no id.
    const named = { ...paired, id: paired.id || `call_${index + 1}` };
    pairs.set(paired.call, named).set(paired.result, named);
  }
  const resultOf = (paired: ToolCall): Message => ({
    role: "tool",
    tool_call_id: paired.id,
    content: resultContent(paired),
  });

  const dialogue = new Dialogue();
  for (const item of items) {
    const paired = pairs.get(item);
    if (item.kind === "reasoning") dialogue.think(item, item.text);
    else if (item.kind === "message" && item.role === "assistant") dialogue.say(item, spokenText(item.parts));
    else if (item.kind === "message") {
      const name = speakerOf(item);
      dialogue.hear({
        role: item.role,
        content: contentOf(item.parts),
        ...(name && { name }),
      });
    } else if (item.kind === "call" && paired) {
      const ranAtProvider = !paired.result && !paired.execution && paired.status !== "pending";
      dialogue.call(item, messageCall(item, paired.id), ranAtProvider ? resultOf(paired) : undefined);
    } else if (item.kind === "result") {
      const orphan = { role: "tool", tool_call_id: item.callId, content: contentOf(item.parts) };
      dialogue.hear(paired ? resultOf(paired) : orphan);
    }
  }
  dialogue.endTurn();
  return dialogue;
}

/** All that a model gave in one turn, as one message. */
export function answerOf(output: Item[]): Message {
  const textsOf = (kind: "message" | "reasoning"): string[] =>
    output.flatMap((item) => (item.kind === kind ? item.text : []));
  const reasoning = joined(...textsOf("reasoning"));
  const calls = output.flatMap((item) => (item.kind === "call" ? messageCall(item, item.callId) : []));
  return {
    role: "assistant",
    content: joined(...textsOf("message")),
    ...(reasoning && { reasoning_content: reasoning }),
    ...(calls.length > 0 && { tool_calls: calls }),
  };
}
