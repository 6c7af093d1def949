// An app's entry point or a fake runner may call `agent.tools[i].invoke` itself, which no hook of the SDK sees. So it
// gets a copy of the agent whose tools are watched.

import type { Agent, Tool } from "@openai/agents";

/** A copy with the same class and listeners, which works for a frozen object too. */
export function copyWith<T extends object>(original: T, changes: Partial<T>): T {
  const properties: PropertyDescriptorMap = Object.getOwnPropertyDescriptors(original);
  for (const property of Object.values(properties)) if ("value" in property) property.writable = true;
  return Object.create(Object.getPrototypeOf(original), {
    ...properties,
    ...Object.getOwnPropertyDescriptors(changes),
  });
}

export class WatchedAgent {
  readonly copy: Agent;
  readonly #tools: Tool[];

  constructor(
    readonly original: Agent,
    watch: (tool: Tool) => Tool,
  ) {
    this.#tools = Array.isArray(original.tools) ? original.tools.map(watch) : [];
    this.copy = this.#tools.length > 0 ? copyWith(original, { tools: [...this.#tools] }) : original;
  }

  /**
   * The agent for the SDK to run. That is the user's own in place of a copy which the app has not changed, so that
   * `lastAgent` and a handoff back to it name the same object.
   */
  forSdk<Given>(agent: Given): Given | Agent {
    const { copy, original } = this;
    if (agent !== copy || copy === original) return agent;
    const hasSameTools =
      copy.tools.length === this.#tools.length && copy.tools.every((tool, at) => tool === this.#tools[at]);
    const isUnchanged = Object.entries(copy).every(([name, value]) =>
      name === "tools" ? hasSameTools : value === original[name as keyof Agent],
    );
    return isUnchanged ? original : copy;
  }
}
