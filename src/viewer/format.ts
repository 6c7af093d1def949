// Numbers as people read them, in the terminal and in the page alike.

const whole = new Intl.NumberFormat("en");
export const formatCount = (count: number): string => whole.format(count);

export const counted = (count: number, noun: string): string =>
  `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  const hours = seconds / 3600;
  return hours < 48 ? `${hours.toFixed(1)} h` : counted(Math.round(hours / 24), "day");
}

export function formatBytes(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e6 ? `${Math.round(bytes / 1000)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

const MINUTES_IN = { year: 525_600, month: 43_200, day: 1440, hour: 60, minute: 1 };

export function formatAge(date: string, now = Date.now()): string {
  const minutes = (now - Date.parse(date)) / 60_000;
  const [unit, size] = Object.entries(MINUTES_IN).find(([, size]) => minutes >= size) ?? [];
  return unit && size ? `${counted(Math.floor(minutes / size), unit)} ago` : "just now";
}
