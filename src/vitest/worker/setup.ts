import { expect, inject } from "vitest";
import { SETUP_KEY } from "../handover.js";
import { recordFile } from "./hooks.js";

// Vitest runs this before each test file.
await recordFile(inject(SETUP_KEY), expect.getState().testPath ?? "");
