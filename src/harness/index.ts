export { type AppContext, type AppHarnessOptions, appHarness } from "./app-harness.js";
export { toHarnessRun } from "./harness-run.js";
export { type RecordedHarnessOptions, recordedHarness } from "./recorded-harness.js";
