export { type Capture, capture } from "./capture.js";
export { childEnvironment } from "./child-environment.js";
export type { TestSettings } from "./test-settings.js";
