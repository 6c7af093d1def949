import { setFlagsFromString } from "node:v8";

/**
 * For commands that read whole sessions and keep little of them. On a machine with much memory, V8 would let the heap
 * grow to four times what is in use before it collects.
 */
export const collectGarbageSooner = (): void => setFlagsFromString("--heap-growing-percent=100");
