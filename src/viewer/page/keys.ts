export const SHORTCUTS = [
  ["/", "Search"],
  ["j k", "Next or previous session"],
  ["1 2 3", "Conversation, timeline, recordings"],
  ["] [", "Next or previous conversation, recording or miss"],
  ["n p", "Next or previous page"],
  ["l", "Live traffic"],
  ["e", "Evaluations"],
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
  const links = [...document.querySelectorAll<HTMLElement>(`a[data-list="${list}"]`)];
  const focused = links.findIndex((link) => link.matches(":focus"));
  const from = focused === -1 ? links.findIndex((link) => link.ariaCurrent === "true") : focused;
  const next = links[from === -1 ? 0 : from + by];
  next?.focus();
  next?.click();
}

/** Pressing a key activates the control whose `data-key` names it. */
export function onKey(event: KeyboardEvent): void {
  const { key, target } = event;
  if (event.metaKey || (event.ctrlKey && !event.altKey) || event.isComposing) return;
  if (target instanceof HTMLInputElement) {
    if (key === "Escape") target.blur();
    else if (target.id === "search" && (key === "Enter" || key === "ArrowDown")) step("sessions", 1);
    else return;
  } else if (STEPS[key]) step(...STEPS[key]);
  else {
    const control = document.querySelector<HTMLElement>(`[data-key="${CSS.escape(key)}"]`);
    if (!control) return;
    if (control instanceof HTMLInputElement) control.select();
    else control.click();
  }
  event.preventDefault();
}
