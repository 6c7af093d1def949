// An app's entry point or a fake runner may call `agent.tools[i].invoke` itself, which no hook of the SDK sees. So it
// gets a copy of the agent whose tools are watched, as are those behind its handoffs.

import { type Agent, Handoff, type Tool } from "@openai/agents";

/** A copy with the same class and listeners, which works for a frozen object too. */
export function copyWith<T extends object>(original: T, changes: Partial<T>): T {
  const properties: PropertyDescriptorMap = Object.getOwnPropertyDescriptors(original);
  for (const property of Object.values(properties))
    Object.assign(property, { configurable: true }, "value" in property && { writable: true });
  return Object.create(Object.getPrototypeOf(original), {
    ...properties,
    ...Object.getOwnPropertyDescriptors(changes),
  });
}

const listOf = <T>(list: T[] | undefined): T[] => (Array.isArray(list) ? list : []);
const isSameList = (a: unknown, b: unknown[]): boolean =>
  Array.isArray(a) && a.length === b.length && a.every((each, at) => each === b[at]);

/** One agent's copy, with the lists that it was given, which tell whether the app has changed it since. */
interface Copied {
  copy: Agent;
  lists: Partial<Pick<Agent, "tools" | "handoffs">>;
}

export class WatchedAgent {
  readonly copy: Agent;
  /** By the user's own agent. */
  readonly #copies = new Map<Agent, Copied>();

  constructor(
    original: Agent,
    private readonly watch: (tool: Tool) => Tool,
  ) {
    this.copy = this.#copyOf(original);
  }

  #copyOf(original: Agent): Agent {
    const known = this.#copies.get(original);
    if (known) return known.copy;
    // An agent that is a plain object may lack either list.
    const [tools, handoffs] = [listOf(original?.tools), listOf(original?.handoffs)];
    if (tools.length + handoffs.length === 0) return original;
    const lists: Copied["lists"] = {};
    const copy = copyWith(original, {});
    // The copy is known before its handoffs are followed, since they may lead back to it.
    this.#copies.set(original, { copy, lists });
    if (tools.length > 0) lists.tools = tools.map(this.watch);
    if (handoffs.length > 0) lists.handoffs = handoffs.map((handoff) => this.#handoffTo(handoff));
    for (const [name, list] of Object.entries(lists))
      Object.defineProperty(copy, name, { value: [...list], writable: true, enumerable: true });
    return copy;
  }

  #handoffTo(target: Agent["handoffs"][number]): Agent["handoffs"][number] {
    if (!(target instanceof Handoff)) return this.#copyOf(target);
    return copyWith(target, {
      agent: this.#copyOf(target.agent),
      onInvokeHandoff: async (...args) => this.#copyOf(await target.onInvokeHandoff(...args)),
    });
  }

  /**
   * The agent for the SDK to run. That is the user's own in place of a copy, unless the app has changed one of the
   * copies, so that `lastAgent` and a handoff back to it name the same object.
   */
  forSdk<Given>(agent: Given): Given | Agent {
    const copies = [...this.#copies];
    const [original] = copies.find(([, { copy }]) => copy === agent) ?? [];
    return original && copies.every(isUnchanged) ? original : agent;
  }
}

function isUnchanged([original, { copy, lists }]: [Agent, Copied]): boolean {
  return Object.entries(copy).every(([name, value]) => {
    const list = Object.hasOwn(lists, name) && lists[name as keyof typeof lists];
    return list ? isSameList(value, list) : value === original[name as keyof Agent];
  });
}
