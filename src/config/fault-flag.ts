/** Reads `cut,afterEvents=5,rate=0.5` into the shape of the `fault` setting, for the schema to check. */
export function parseFault(text: string): unknown {
  if (text === "none") return false;
  const [kind, ...settings] = text.split(",");
  const pairs = settings.map((setting) => setting.split("="));
  return { kind, ...Object.fromEntries(pairs.map(([name, value]) => [name, parseNumber(value ?? "")])) };
}

/** Text that is no number stays text, so that the error can say so. */
export const parseNumber = (text: string): number | string =>
  text.trim() && !Number.isNaN(Number(text)) ? Number(text) : text;
