import { groupBy } from "../core/collections.js";
import { type Conversation, userMessagesIn } from "../core/turn.js";

function spanOf({ turns }: Conversation): { start: number; end: number } {
  const [first, last] = [turns[0], turns.at(-1)];
  return {
    start: Date.parse(first?.startedAt ?? ""),
    end: Date.parse(last?.startedAt ?? "") + (last?.durationMs ?? 0),
  };
}

function openingOf({ items, turns }: Conversation): string {
  return [...userMessagesIn(items), turns[0]?.instructions, turns[0]?.model].join("\n");
}

/** As they began, except that those which ran side by side go by their text, since chance decided which was first. */
export function inReviewOrder(conversations: Conversation[]): Conversation[] {
  const roots = new Map<string, Conversation>();
  const families = groupBy(conversations, (conversation) => {
    const root = (conversation.branch && roots.get(conversation.branch.from)) || conversation;
    roots.set(conversation.id, root);
    return root;
  });
  const groups: { start: number; end: number; members: { root: Conversation; opening: string }[] }[] = [];
  for (const root of families.keys()) {
    const [{ start, end }, member] = [spanOf(root), { root, opening: openingOf(root) }];
    const group = groups.at(-1);
    if (group && start < group.end && end > group.start) {
      Object.assign(group, { start: Math.min(start, group.start), end: Math.max(end, group.end) });
      group.members.push(member);
    } else groups.push({ start, end, members: [member] });
  }
  return groups
    .flatMap(({ members }) =>
      members.sort((a, b) => Number(a.opening > b.opening) - Number(a.opening < b.opening)),
    )
    .flatMap(({ root }) => families.get(root) ?? []);
}
