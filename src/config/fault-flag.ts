/** Reads `cut,afterEvents=5,rate=0.5` into the shape of the `fault` setting, for the schema to check. */
export function parseFault(text: string): unknown {
  const [kind, ...settings] = text.split(",").map((part) => part.trim());
  if (kind === "none" && settings.length === 0) return false;
  const pairs = settings.filter(Boolean).map((setting) => {
    const [name = "", value = ""] = setting.split(/=(.*)/s);
    // Beside flags such as --tool-mode, `after-events` is as natural as `afterEvents`.
    return [
      name.trim().replace(/-([a-z])/g, (_, letter: string) => letter.toUpperCase()),
      parseNumber(value),
    ];
  });
  return { kind, ...Object.fromEntries(pairs) };
}

/** Text that is no number stays text, so that the error can say so. */
export const parseNumber = (text: string): number | string =>
  text.trim() && !Number.isNaN(Number(text)) ? Number(text) : text;
