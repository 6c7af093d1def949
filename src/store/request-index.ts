export type { SessionIndex as SessionRequests } from "./session-index.js";
