// How each CLI is started, with telemetry and updates off.
import type { Script } from "./upstream.ts";

export interface Agent {
  name: string;
  preset: string;
  command(prompt: string): string[];
  shell: Script["shell"];
  /** A static binary ignores faketime, so only the time zone moves its date. */
  isStatic?: true;
  env?: Record<string, string>;
  /** By path below the home folder. `unproxied` is an address of the scripted upstream that no call may reach. */
  files?(unproxied: string): Record<string, string>;
}

const codexFiles = (unproxied: string) => ({
  ".codex/config.toml": [
    `openai_base_url = "${unproxied}"`,
    "check_for_update_on_startup = false",
    "analytics.enabled = false",
    "feedback.enabled = false",
    "features.plugins = false",
    // A login shell would lose the PATH that has node.
    "allow_login_shell = false",
  ].join("\n"),
});

const claudeCode = (name: string, ...flags: string[]): Agent => ({
  name,
  preset: "claude-code",
  command: (prompt) => ["claude", "--print", prompt, ...flags, "--allowedTools", "Bash"],
  shell: { name: "Bash", input: (command) => ({ command }) },
  env: { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1", DISABLE_TELEMETRY: "1", DISABLE_AUTOUPDATER: "1" },
});

export const AGENTS: Agent[] = [
  {
    name: "codex",
    preset: "codex",
    command: (prompt) => ["codex", "exec", prompt],
    // The default model runs commands from a script.
    shell: { name: "exec", input: (cmd) => `text(await tools.exec_command(${JSON.stringify({ cmd })}))` },
    isStatic: true,
    files: codexFiles,
  },
  {
    name: "codex-function-calls",
    preset: "codex",
    command: (prompt) => ["codex", "exec", "-c", "model=gpt-5.1-codex", "-s", "workspace-write", prompt],
    shell: { name: "exec_command", input: (cmd) => ({ cmd }) },
    isStatic: true,
    files: codexFiles,
  },
  {
    name: "opencode",
    preset: "opencode",
    command: (prompt) => ["opencode", "run", "--model", "openai/gpt-5", prompt],
    shell: { name: "bash", input: (command) => ({ command, description: "Runs a command" }) },
    env: {
      OPENCODE_DISABLE_AUTOUPDATE: "1",
      OPENCODE_DISABLE_MODELS_FETCH: "1",
      OPENCODE_DISABLE_DEFAULT_PLUGINS: "1",
      OPENCODE_DISABLE_LSP_DOWNLOAD: "1",
      npm_config_offline: "true",
    },
  },
  claudeCode("claude-code"),
  // An older model gets its preamble in other places.
  claudeCode("claude-code-haiku", "--model", "claude-haiku-4-5"),
];
