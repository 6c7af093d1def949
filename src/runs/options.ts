import * as z from "zod";
import { notAnAge, parseAge } from "../core/age.js";
import { isObject } from "../core/json/values.js";
import { MODES } from "../core/modes.js";

const oneOf = <const T extends readonly [string, ...string[]]>(values: T) =>
  z.enum(values, {
    error: ({ input }) =>
      values.includes(String(input))
        ? `write it as a string, "${input}"`
        : `${JSON.stringify(input)} is not one of ${values.join(", ")}`,
  });

const faultSchema = z.strictObject({
  kind: oneOf(["429", "500", "stall", "cut"]),
  /** The share of replays that fail, from 0 to 1. Default 1. */
  rate: z.number().min(0).max(1).optional(),
  /** Picks which replays fail. Default 1. */
  seed: z.int().optional(),
  /** How often in a row one request may fail before it is served. Default 1. */
  times: z.int().positive().optional(),
  /** How many events a stream delivers first. Default 3 for `cut`; without it `stall` holds back the headers too. */
  afterEvents: z.int().nonnegative().optional(),
  /** How long a stall lasts before the connection drops. Default 60,000. */
  stallMs: z
    .int()
    .nonnegative()
    .max(2 ** 31 - 1)
    .optional(),
  /** The seconds that a 429 asks the client to wait. Default 1. */
  retryAfter: z.number().nonnegative().optional(),
});
export type Fault = z.infer<typeof faultSchema>;

/** The value of `refresh` that is no age. */
export const ACCEPTED = "accepted";

const refreshSchema = z
  .string(`expected "${ACCEPTED}", or an age such as "90d"`)
  .refine((text) => text === ACCEPTED || parseAge(text) !== undefined, {
    error: ({ input }) => `${notAnAge(input)}, or write ${ACCEPTED}`,
  });

const NOT_A_MESSAGE = "expected the number of a user's message, counting from 1, such as 2";

/** The settings that one run may choose for itself. */
export const runSettingsSchema = z.strictObject({
  session: z.string().min(1).max(2000),
  mode: oneOf(MODES),
  /** The mode for wrapped tools. Default: as `mode`. */
  toolMode: oneOf(MODES),
  /** What a request gets once its takes are used up. */
  repeat: oneOf(["next", "cycle"]),
  /** In `auto`, record anew what is `"accepted"`, or what is older than an age such as `"90d"`. */
  refresh: refreshSchema.optional(),
  /** Replay up to the user's N-th message, counting from 1, and record the rest as a fork beside the session. */
  liveFrom: z.int(NOT_A_MESSAGE).positive(NOT_A_MESSAGE).optional(),
  /** Also record failures of the moment, such as 401, 429 and 5xx. */
  recordErrors: z.boolean(),
  /** Resend a call with its history inlined when the upstream no longer has that history. */
  resend: z.boolean(),
  /** 1 replays with recorded timing, 2 twice as fast, 0 at once. */
  speed: z.number().nonnegative(),
  /** Makes replays fail on purpose. */
  fault: z.union([faultSchema, z.literal(false)], {
    error: ({ input, errors }) =>
      isObject(input) ? errors?.[0]?.[0]?.message : 'expected false, or an object such as { kind: "429" }',
  }),
  /** Free text stored in each new recording, such as where it came from. */
  note: z.string(),
  /** A passing run fails when it leaves recordings of its session unused. */
  failOnUnused: z.boolean().optional(),
});
export type RunSettings = z.infer<typeof runSettingsSchema>;

export const runOptionsSchema = runSettingsSchema.partial().extend({
  /** Other runs use the session too, so this one cannot tell what is obsolete. */
  pool: z.boolean().optional(),
  /** Names one pass over a test suite. In `record`, its runs of a pool ask each question once and share the answer. */
  suite: z.string().min(1).max(200).optional(),
  /** Tells apart the commands or callers that use one session. Without it, the session is this run's test's own. */
  origin: z
    .string()
    .regex(/^[0-9a-f]{8}$/)
    .optional(),
  /** Take the requests that name no run or session: all of them, or those with this tag. */
  claim: z.union([z.boolean(), z.string().min(1)], { error: "expected true, or a caller's tag" }).optional(),
  /** For a hook's or a fixture's run: the name, unique in the proxy, by which the runs inside it know it. */
  setsUp: z.string().min(1).optional(),
  /** The `setsUp` of the hooks and fixtures around this run. Their writes count for its reads, in this order. */
  within: z.array(z.string()).optional(),
  /** Keep every exchange in memory, for the run's report. */
  capture: z.boolean().optional(),
  /** A changed request misses though the mode may go live, as in watch mode. A new one is recorded. */
  holdsChanges: z.boolean().optional(),
  /** The command that a miss tells the user to run. */
  remedy: z.string().optional(),
  /** Values to redact that only the app's process knows. */
  secrets: z.array(z.string()).optional(),
  /** What format 1 took for secrets there, by which its files were named. */
  key1Values: z.array(z.string()).optional(),
});
export type RunOptions = z.infer<typeof runOptionsSchema>;

export const finishOptionsSchema = z.strictObject({
  /** Whether the app or test succeeded. Only then is anything replaced, marked obsolete or dropped. */
  passed: z.boolean().optional(),
  /** The run may have covered only part of its session, so nothing is marked obsolete. */
  partial: z.boolean().optional(),
  /** The test did not run to its end, so a stub that is left over is no problem. */
  skipped: z.boolean().optional(),
  /** Delete what the run left obsolete. */
  prune: z.boolean().optional(),
});
export type FinishOptions = z.infer<typeof finishOptionsSchema>;
