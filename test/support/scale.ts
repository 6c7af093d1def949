/** `npm run faults` runs these tests at full size, and `npm test` at a size that takes seconds. */
export const isFull = process.env.npm_lifecycle_event === "faults";
export const sized = (quick, full) => (isFull ? full : quick);
