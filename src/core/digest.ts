import { hash } from "node:crypto";

/** Stored in recordings, so it is part of the format. */
export const digest = (text: string): string => hash("sha256", text).slice(0, 20);
