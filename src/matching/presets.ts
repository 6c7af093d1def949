// Ready rules. What they match decides keys, so they are part of the format.
// Each pattern is tied to the words around it, so that the same value anywhere else still counts.

export const PRESET_NAMES = ["paths", "durations", "codex", "opencode", "claude-code"] as const;
export type PresetName = (typeof PRESET_NAMES)[number];

/** Where a text stands: in a tool's result, or anywhere else in a request. */
export type TextLocation = "result" | "prompt";

/** Patterns for the texts of one place, or only for those of them that `when` recognises. */
export interface TextRule {
  place: TextLocation;
  when?: RegExp;
  masks?: RegExp[];
  /** By kind, what finds a path that the agent announces. That path is then a variable wherever it stands. */
  paths?: Record<string, RegExp>;
}

interface Preset {
  includes?: PresetName[];
  /** How a coding agent names itself in `User-Agent`. */
  userAgent?: RegExp;
  /** A word of the agent's prompts that may also be this machine's home. */
  ownWord?: string;
  texts: TextRule[];
}

/** A bare `30s` may be a timeout in a file that the agent reads, so only the lines of known programs qualify. */
const DURATIONS = [
  // node:test
  /(?= \([\d.]+ms\)(?:$| #))(?<=^ *[✔✖▶﹣] .{1,300}) \S+/m,
  /(?<=^(?:[#ℹ] duration_ms| +duration_ms:) )[\d.]+$/m,
  // Vitest
  /(?<=^ *[✓❯] .*\(\d+ tests?[^()\n]*\)) \d+ms$/m,
  /(?<=^ +Start at {2})\d\d:\d\d:\d\d$/m,
  /(?<=^ +Duration {2})[\d.]+m?s(?: \(.*\))?$/m,
  // Jest and Mocha
  /(?= \([\d.]+ ?m?s\)$)(?<=^ *(?:(?:[✓✕✔]|PASS|FAIL) .{1,300}|\d+ passing)).+/m,
  /(?<=^Time: {8})[\d.]+ m?s(?:, estimated \d+ s)?$/m,
  // pytest and unittest
  /(?<=(?:\b\d+ (?:passed|failed|skipped|deselected|xfailed|xpassed|errors?|warnings?)|^Ran \d+ tests?) in )[\d.]+s(?: \([\d:]+\))?(?: =+)?$/m,
  /^=+ (?=\d+ [a-z]+(?:, \d+ [a-z]+)* in [\d.]+s)/m,
  // Go, Cargo and npm
  /(?<=^(?:ok {2}|FAIL)\t\S+\t)[\d.]+s\b|(?<=^ *--- (?:PASS|FAIL|SKIP): \S+ \()[\d.]+s(?=\)$)/m,
  /(?<=^test result: .{1,200}; finished in |^ +Finished .{1,200} target\(s\) in )(?:\d+m )?[\d.]+s$/m,
  /(?<=^(?:added|removed|changed|up to date)\b.{1,200} packages? in |^up to date in )\d+m?s$/m,
];

/** In a line of `ls -l`. A checkout's files are as old as the checkout. */
const FILE_TIME =
  /(?<=^[-dl][-rwxsStT]{9}[.+@]? +\d+ +\S+ +\S+ +[\d.,]+[BKMGT]? )[A-Z][a-z]{2} [ \d]\d (?:\d\d:\d\d| \d{4})(?= )/m;

const forAgent = (preset: Preset): Preset => ({
  ...preset,
  includes: ["paths", "durations"],
  texts: [...preset.texts, { place: "result", masks: [FILE_TIME] }],
});

/** Where an output that was too long to send is kept. */
const SAVED_OUTPUT: TextRule = {
  place: "result",
  paths: { output: /(?<=Full output saved to: ).{1,500}[/\\]tool-(?:output|results)[/\\][\w.-]*\w/ },
};

export const PRESETS: Record<PresetName, Preset> = {
  // Its values come from the machine: see folders.ts.
  paths: { texts: [] },
  durations: { texts: [{ place: "result", masks: DURATIONS }] },

  codex: forAgent({
    userAgent: /^codex/i,
    ownWord: "/root",
    texts: [
      {
        place: "prompt",
        when: /^<environment_context>/,
        masks: [/(?<=<(?:current_date|timezone)>)[^<]+/],
        paths: { checkout: /(?<=<cwd>)[^<]+/ },
      },
      {
        place: "prompt",
        when: /^<skills_instructions>/,
        paths: { codex: /(?<=`)[^`\n]+(?=[/\\]skills[/\\]\.system`)/ },
      },
      {
        place: "result",
        // These are headers, and match only at the very start. A command may print the same words below.
        masks: [
          /(?<=^Chunk ID: )\w+\nWall time: [\d.]+/,
          /(?<=^Chunk ID: .*\nWall time: .*\nProcess .*\nOriginal token count: )\d+/,
          /(?<=^Script .*\nWall time )[\d.]+/,
          /(?<=^\{"chunk_id":")\w+","wall_time_seconds":[\d.e-]+/,
          /(?<=^\{"chunk_id":[^{}\n]{1,100},"original_token_count":)\d+(?=,"output":)/,
        ],
      },
    ],
  }),

  opencode: forAgent({
    userAgent: /^opencode\b/i,
    texts: [
      {
        place: "prompt",
        when: /^<env>\n {2}Working directory: /m,
        masks: [/(?<=^ {2}Today's date: ).+(?=\n<\/env>)/m],
        paths: { checkout: /(?<=^ {2}(?:Working directory|Workspace root folder): ).+/m },
      },
      SAVED_OUTPUT,
    ],
  }),

  "claude-code": forAgent({
    userAgent: /^claude-cli\b/i,
    texts: [
      {
        place: "prompt",
        when: /^# Environment\nYou have been invoked in /m,
        masks: [/(?<=^ - OS Version: \S+ ).+/m, /(?<=^Today's date is )\d{4}-\d\d-\d\d/m],
        paths: { checkout: /(?<=^ - Primary working directory: ).+/m },
      },
      {
        place: "prompt",
        when: /^<system-reminder>/,
        masks: [/(?<=^Today's date is )\d{4}-\d\d-\d\d/m, /^Git user: .*\n\n(?=Status:$)/m],
      },
      {
        place: "prompt",
        // The last part of the version is a hash of the first message.
        masks: [/(?<=^x-anthropic-billing-header: cc_version=\d+\.\d+\.\d+)\.\w+/],
        paths: { memory: /(?<=file-based memory (?:system )?at `)[^`\n]+(?=[/\\]`)/ },
      },
      SAVED_OUTPUT,
    ],
  }),
};

/** The names with those that they include, in one order whatever order they were given in. */
export const withIncluded = (names: readonly string[] = []): PresetName[] => {
  const given = PRESET_NAMES.filter((name) => names.includes(name));
  if (given.length === 0) return given;
  return PRESET_NAMES.filter((name) =>
    given.some((one) => one === name || PRESETS[one].includes?.includes(name)),
  );
};
