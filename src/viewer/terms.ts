// What a search looks for. The server finds it and the page marks it, so this is compiled for both.

const escapeOf = (unit: string): string => `\\\\+u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** Keyboards, editors and models each choose their own quotation marks, so one stands for all of its kind. */
const QUOTES = ["'‘’ʼ", '"“”„'];

/** Text inside JSON is shown with its escapes, so each character is also found in that form. */
function patternOf(character: string): string {
  if (/\s/.test(character)) return String.raw`(?:\s|\\[nrt])+`;
  if (character === "\\") return String.raw`\\{1,2}`;
  const quotes = QUOTES.find((kind) => kind.includes(character));
  if (quotes) return `(?:\\\\?[${quotes}]|${[...quotes].map(escapeOf).join("|")})`;
  if (character <= "~") return character.replace(/[$^.*+?()[\]{}|]/, "\\$&");
  const cases = new Set([character.toLowerCase(), character.toUpperCase()]);
  return `(?:${[character, ...[...cases].map((one) => one.split("").map(escapeOf).join(""))].join("|")})`;
}

/** Each word, or each phrase in quotes, whatever its case and wherever its lines break. */
export function termsOf(query = ""): RegExp[] {
  return [...query.matchAll(/["“„]([^"“”]+)["“”]|\S+/g)].flatMap(([word, phrase]) => {
    const text = (phrase ?? word).trim().replace(/\s+/g, " ");
    return text ? new RegExp([...text].map(patternOf).join(""), "i") : [];
  });
}

/** Whether each term is found in one of the texts. */
export const holdsEvery = (texts: string[], terms: RegExp[]): boolean =>
  terms.every((term) => texts.some((text) => term.test(text)));
