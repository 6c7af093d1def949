const forPosix = (word: string): string =>
  /^[\p{L}\p{N}_@%+=:,./-]+$/u.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

function forWindows(word: string): string {
  // PowerShell keeps a bare `--` for itself, and splits `-a.b` in two.
  if (/^(?!--$|-\w+[.:])[\p{L}\p{N}_+=:./\\-]+$/u.test(word)) return word;
  if (!/["“-„$`%\r\n]|\\$/.test(word)) return `"${word}"`;
  return `'${word.replace(/['‘-‛]/g, "$&$&")}'`;
}

/**
 * A command line for the user's shell. On Windows that is both cmd and PowerShell, except that a word which
 * they cannot quote alike is quoted for PowerShell.
 */
export const shellCommand = (words: string[], platform = process.platform): string =>
  words.map(platform === "win32" ? forWindows : forPosix).join(" ");
