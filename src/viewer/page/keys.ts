export const SHORTCUTS = [
  ["/", "Search"],
  ["j k", "Next or previous session"],
  ["1 2 3", "Conversation, timeline, recordings"],
  ["] [", "Next or previous conversation, recording or miss"],
  ["n p", "Next or previous page"],
  ["l", "Live traffic"],
  ["e", "Evaluations"],
  ["f", "Find a row of an evaluation"],
  ["d", "Download the session's rows"],
  ["r", "Read the folder again"],
  ["t", "Light or dark"],
  ["?", "Overview, with these keys"],
] as const;

const STEPS: Record<string, [list: string, by: number]> = {
  j: ["sessions", 1],
  k: ["sessions", -1],
  "]": ["items", 1],
  "[": ["items", -1],
};

function step(list: string, by: number): void {
  const links = [...document.querySelectorAll<HTMLAnchorElement>(`a[data-list="${list}"]`)];
  // A link is marked as current only after the address has changed, which a quick second press does not wait for.
  const places = [
    (link: HTMLAnchorElement) => link.matches(":focus"),
    (link: HTMLAnchorElement) => link.hash === location.hash,
    (link: HTMLAnchorElement) => link.ariaCurrent === "true",
  ];
  const from = places.map((isHere) => links.findIndex(isHere)).find((index) => index !== -1);
  const next = links[from === undefined ? 0 : from + by];
  if (!next) return;
  // The keys that scroll go to what has the focus.
  (list === "sessions" ? document.querySelector("main") : next)?.focus();
  next.click();
}

/** Pressing a key activates the control whose `data-key` names it. */
export function onKey(event: KeyboardEvent): void {
  const { key, target } = event;
  if (event.metaKey || (event.ctrlKey && !event.altKey) || event.isComposing) return;
  const control = document.querySelector<HTMLElement>(`[data-key="${CSS.escape(key)}"]`);
  if (target instanceof HTMLInputElement || target instanceof HTMLSelectElement) {
    if (key === "Escape") target.blur();
    else if (target.id === "search" && (key === "Enter" || key === "ArrowDown")) step("sessions", 1);
    else return;
  } else if (control instanceof HTMLInputElement) control.select();
  else if (control) control.click();
  else if (STEPS[key]) step(...STEPS[key]);
  else return;
  event.preventDefault();
}
