// Back returns to where the reader was. The browser cannot do that, since the view is fetched after it has tried.

interface ScrollPosition {
  scrollTop: number;
  /** The link by which the view was left, and how far down the window it stood. */
  link?: { href: string; top: number };
}

export const savedPlace = (): ScrollPosition | undefined => history.state?.place;

export function savePlace(main: HTMLElement, { target }: Event): void {
  const clicked = target instanceof Element ? target.closest('a[href^="#"]') : null;
  if (!clicked) return;
  const link = { href: clicked.getAttribute("href") ?? "", top: clicked.getBoundingClientRect().top };
  const place: ScrollPosition = {
    scrollTop: main.scrollTop,
    link: clicked.closest("main li, main td") ? link : undefined,
  };
  history.replaceState({ place }, "");
}

/** False while the view has not been drawn that far. */
function goTo(main: HTMLElement, { scrollTop, link }: ScrollPosition): boolean {
  main.scrollTop = scrollTop;
  if (!link) return Math.abs(main.scrollTop - scrollTop) < 1;
  // Texts that were unfolded are folded again, so the link tells the place better than a distance does.
  const distance = (element: Element): number => element.getBoundingClientRect().top - link.top;
  const alike = [...main.querySelectorAll<HTMLElement>(`:is(li, td) a[href="${CSS.escape(link.href)}"]`)];
  const [nearest] = alike.sort((a, b) => Math.abs(distance(a)) - Math.abs(distance(b)));
  if (!nearest) return false;
  main.scrollTop += distance(nearest);
  nearest.focus({ preventScroll: true });
  return true;
}

/** Goes to the place as soon as it is drawn. The result gives up on that. */
export function returnTo(main: HTMLElement, place: ScrollPosition): () => void {
  const drawing = new MutationObserver(() => goTo(main, place) && drawing.disconnect());
  if (!goTo(main, place)) drawing.observe(main, { childList: true, subtree: true });
  return () => drawing.disconnect();
}
