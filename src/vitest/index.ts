export { type StubOptions, type StubReply, stub } from "../client/stub.js";
export type { EvaluationOptions } from "../evals/options.js";
export { type Capture, capture } from "./capture.js";
export { evaluationTest } from "./evaluation-test.js";
export { childEnvironment } from "./running-test.js";
export type { TestSettings } from "./test-settings.js";
