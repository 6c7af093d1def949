import { RespoolError } from "../../core/errors.js";

const MIB = 1024 * 1024;

/** For a file, for its text once decompressed, and for its bodies once decompressed. */
export const MAX_BYTES = 256 * MIB;
// The YAML parser needs some thirty bytes of memory for a character, and some hundreds for a token.
export const MAX_YAML_BYTES = 32 * MIB;
export const MAX_YAML_TOKENS = 2_000_000;
/** This limit holds for one session, whose calls are all in memory until they have been chained. */
export const MAX_TRACED_CALLS = 50_000;
export const MAX_DEPTH = 128;

export const inMib = (bytes: number): string => `${bytes / MIB} MiB`;

/** Never quotes the file, which may hold a key. */
export const badCassette = (cause: string, remedy: string): RespoolError =>
  new RespoolError("bad_cassette", `${cause}. ${remedy}`);

export const overLimit = (what: string, limit: string): RespoolError =>
  badCassette(`${what} over the limit of ${limit}`, "Split the file, or take out what is not needed.");

export const tooDeep = (): RespoolError => overLimit("Its nesting is", `${MAX_DEPTH} levels`);

export const RESTORE = "Restore the file from version control, or export it again.";
