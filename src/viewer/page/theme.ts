const KEY = "respool-theme";
const root = document.documentElement;

/** The system's choice holds until one is made here. */
export function restoreTheme(): void {
  root.dataset.theme = localStorage.getItem(KEY) ?? "";
}

export function toggleTheme(): void {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  localStorage.setItem(KEY, next === system ? "" : next);
  restoreTheme();
}
