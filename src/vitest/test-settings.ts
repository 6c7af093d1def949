import "vitest";
import type { RunSettings } from "../runs/options.js";

/** What a test or a `describe` may set under `meta.respool`. A `session` is shared with whoever else names it. */
export type TestSettings = Partial<RunSettings>;

declare module "vitest" {
  interface TaskMeta {
    respool?: TestSettings;
  }
}
