export { childEnvironment } from "./child-environment.js";
export type { TestSettings } from "./test-settings.js";
