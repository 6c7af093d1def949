// Vitest runs this before each test file, and asks its main process about each import here, so there is one.
import { recordFile } from "./hooks.js";

await recordFile();
