import type { CallItem, Conversation, Item, ToolCall as Paired } from "../../core/turn.js";
import { contentOf, resultContent, spokenText } from "./content.js";
import type { Message, ToolCall } from "./schema.js";

/** eval-protocol knows only function calls, so every kind of call takes that form. */
function toolCallOf({ tool, name, arguments: given }: CallItem, id: string): ToolCall {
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
  /** The assistant message that further calls join. */
  #speaking: (Message & { content: string }) | undefined;
  /** Its calls await the app's results, so nothing may come between. */
  #awaitsResults = false;
  /** The results of its calls that OpenAI ran. */
  #hostedResults: Message[] = [];

  think(text: string): void {
    const speaking = this.#speak();
    if (text) speaking.reasoning_content = joined(speaking.reasoning_content, text);
  }

  say(text: string): void {
    const speaking = this.#speak();
    speaking.content = joined(speaking.content, text);
  }

  call(call: ToolCall, hostedResult: Message | undefined): void {
    const speaking = this.#speaking ?? this.#speak();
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
    if (speaking && (speaking.content || speaking.tool_calls || speaking.reasoning_content))
      this.messages.push(speaking, ...this.#hostedResults);
    [this.#speaking, this.#awaitsResults, this.#hostedResults] = [undefined, false, []];
  }

  #speak(): Message & { content: string } {
    if (!this.#awaitsResults && (this.#speaking?.content || this.#speaking?.tool_calls)) this.endTurn();
    this.#speaking ??= { role: "assistant", content: "" };
    return this.#speaking;
  }
}

export function messagesOf({ items, toolCalls }: Conversation): Message[] {
  const pairs = new Map<Item | undefined, Paired>();
  for (const [index, paired] of toolCalls.entries()) {
    // The older `function_call` has no id.
    const named = { ...paired, id: paired.id || `call_${index + 1}` };
    pairs.set(paired.call, named).set(paired.result, named);
  }
  const resultOf = (paired: Paired): Message => ({
    role: "tool",
    tool_call_id: paired.id,
    content: resultContent(paired),
  });

  const dialogue = new Dialogue();
  for (const item of items) {
    const paired = pairs.get(item);
    if (item.kind === "reasoning") dialogue.think(item.text);
    else if (item.kind === "message" && item.role === "assistant") dialogue.say(spokenText(item.parts));
    else if (item.kind === "message") {
      const { name } = item.raw;
      dialogue.hear({
        role: item.role,
        content: contentOf(item.parts),
        ...(typeof name === "string" && { name }),
      });
    } else if (item.kind === "call" && paired) {
      const ranAtOpenAi = !paired.result && !paired.execution && paired.status !== "pending";
      dialogue.call(toolCallOf(item, paired.id), ranAtOpenAi ? resultOf(paired) : undefined);
    } else if (item.kind === "result") {
      const orphan = { role: "tool", tool_call_id: item.callId, content: contentOf(item.parts) };
      dialogue.hear(paired ? resultOf(paired) : orphan);
    }
  }
  dialogue.endTurn();
  return dialogue.messages;
}
