const quoted = (word: string): string =>
  /^[\p{L}\p{N}_@%+=:,./-]+$/u.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

/** A command line that a POSIX shell splits into exactly these words. */
export const shellCommand = (words: string[]): string => words.map(quoted).join(" ");
