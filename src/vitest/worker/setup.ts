import { expect, inject } from "vitest";
import { SETUP_KEY, type WorkerSetup } from "../handover.js";
import { recordFile } from "./hooks.js";

// Vitest runs this before each test file.
const setup: WorkerSetup = inject(SETUP_KEY);
for (const module of setup.preloads) await import(module);
await recordFile(setup, expect.getState().testPath ?? "");
