import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";

const PACKAGE_FOLDER = fileURLToPath(new URL("../../python/src", import.meta.url));
/** It holds a `sitecustomize`, and Python runs only the first that it finds. */
const STARTUP_FOLDER = join(PACKAGE_FOLDER, "respool/_startup");
const PLUGIN = "respool.pytest_plugin";
const BOTOCORE_PLUGIN = "respool=respool._botocore";

/** The part of a command that starts pytest, such as `uv run pytest`. */
export function pytestLauncher(command: string[]): string[] {
  const end = command.findIndex((word) => /^(\S*[/\\])?py\.?test(\.exe)?$/.test(word));
  return end === -1 ? ["pytest"] : command.slice(0, end + 1);
}

export interface PytestOptions {
  /** The user named a session, even if it is the default one. */
  isSessionNamed?: boolean;
  /** What a miss tells the user to run. The plugin adds the test. */
  remedy?: string;
}

/** Lets a command import respool's Python package, and turns its plugins for pytest and for Bedrock's clients on. */
export function pythonEnvironment({ isSessionNamed, remedy }: PytestOptions): Record<string, string> {
  const { PYTHONPATH, PYTEST_PLUGINS, BOTOCORE_EXPERIMENTAL__PLUGINS: botocorePlugins } = process.env;
  return {
    PYTHONPATH: [STARTUP_FOLDER, PYTHONPATH, PACKAGE_FOLDER].filter(Boolean).join(delimiter),
    PYTEST_PLUGINS: [PYTEST_PLUGINS, PLUGIN].filter(Boolean).join(","),
    ...(botocorePlugins !== "DISABLED" && {
      BOTOCORE_EXPERIMENTAL__PLUGINS: [botocorePlugins, BOTOCORE_PLUGIN].filter(Boolean).join(","),
    }),
    RESPOOL_ONE_SESSION: isSessionNamed ? "1" : "",
    RESPOOL_PYTEST_COMMAND: remedy ?? "",
  };
}
