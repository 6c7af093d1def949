import { digest } from "../../core/digest.js";
import type { ContentPart, Message, MessageCall } from "./schema.js";

export const contentText = (content: Message["content"] | undefined): string =>
  Array.isArray(content)
    ? content.map((part) => (part.type === "text" ? part.text : "[image]")).join("\n")
    : (content ?? "");

/** `role: content`, then a line for each call: eval-protocol's form for ground truth. */
export function messageText({ role, content, tool_calls }: Message): string {
  const calls = (tool_calls ?? []).map(
    (call) => `[Tool Call: ${call.function.name}(${call.function.arguments})]`,
  );
  return [`${role}: ${contentText(content)}`, ...calls].join("\n");
}

// Arguments may span lines, so a call ends only where the next begins, or with the text.
const WRITTEN_CALL = /^\[Tool Call: ([^(\n]+)\((.*?)\)\](?=\s*(?:\n\[Tool Call: |$(?!.)))/gms;

/** The calls in a text of that form. */
export const callsWrittenIn = (text: string): { name: string; arguments: string }[] =>
  [...text.matchAll(WRITTEN_CALL)].map(([, name = "", given = ""]) => ({ name, arguments: given }));

export const callsIn = (messages: Message[]): MessageCall[] =>
  messages.flatMap(({ tool_calls }) => tool_calls ?? []);

export const imagesOf = ({ content }: Message): ContentPart[] =>
  Array.isArray(content) ? content.filter((part) => part.type === "image_url") : [];

/** Equal for messages that say the same, whatever their call ids. */
export const messageDigest = (message: Message): string =>
  digest(JSON.stringify([messageText(message), imagesOf(message)]));

/** The messages that a model is asked to answer. */
export const withoutTrailingAnswers = (messages: Message[]): Message[] =>
  messages.slice(0, messages.findLastIndex(({ role }) => role !== "assistant") + 1);
