import { hash } from "node:crypto";

/** Recordings store these digests, so this function is part of the format. */
export const digest = (text: string): string => hash("sha256", text).slice(0, 20);
