/** Counts the characters that two texts share at their start, and at the end of what remains. */
export function commonEnds(a: string, b: string): { prefix: number; suffix: number } {
  const shorter = Math.min(a.length, b.length);
  let prefix = 0;
  let suffix = 0;
  while (prefix < shorter && a[prefix] === b[prefix]) prefix++;
  while (prefix + suffix < shorter && a[a.length - suffix - 1] === b[b.length - suffix - 1]) suffix++;
  return { prefix, suffix };
}
