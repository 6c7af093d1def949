// Many keyboards type full-width characters, or another script's digits. Values are found and hashed in ASCII.

/** Each of these is one UTF-16 unit, so a position in the ASCII form is the same in the text. */
export const HAS_ASCII_FORM = /[\uff01-\uff5e\u3000]|[^\P{Nd}0-9\u{10000}-\u{10ffff}]/u;
const ALL_WITH_ASCII_FORM = new RegExp(HAS_ASCII_FORM, "gu");
const DIGIT = /\p{Nd}/u;

/** Unicode lists each script's digits in a row, from 0 to 9. */
function digitValue(digit: string): number {
  let value = 0;
  while (DIGIT.test(String.fromCharCode(digit.charCodeAt(0) - value - 1))) value++;
  return value;
}

export const inAscii = (text: string): string =>
  text.replace(ALL_WITH_ASCII_FORM, (character) =>
    DIGIT.test(character) ? String(digitValue(character)) : character.normalize("NFKC"),
  );

/** Writes a number's stand-in with the number's own digits and gaps. The two have the same length. */
export function inScriptOf(written: string, standIn: string): string {
  const ascii = inAscii(written);
  return standIn.replace(/./gs, (character, at: number) =>
    String.fromCharCode(written.charCodeAt(at) + character.charCodeAt(0) - ascii.charCodeAt(at)),
  );
}
