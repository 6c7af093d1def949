import * as z from "zod";

/** Salted hashes of values, by the values' names. */
const hashes = z.record(z.string(), z.string()).optional();

export const evidenceSchema = z.object({
  /** The host that answered, and digests of the steps of its path. An intercepted host is in the key instead. */
  host: z.string().optional(),
  /** The headers that are not in the key, and may yet route the call. */
  headers: hashes,
  /** Where the host may be an app's own API: the fields, and as `headers.<name>` the headers, that only a REST call counts. */
  fields: hashes,
  /** The call came from a cassette, whose headers and credentials have been through another recorder's filters. */
  isImported: z.literal(true).optional(),
  /** The variables that an MCP server was given. */
  environment: hashes,
  /** The arguments of a named MCP server's command, by their positions. */
  arguments: hashes,
  /** Values that were redacted for a name that carried them, but may say what the request is about. */
  secrets: hashes,
  /** The credentials that went to a REST or MCP server. */
  caller: hashes,
  /** The headers and credentials whose values came from the machine's environment, so that another may lack them. */
  fromEnvironment: z.array(z.string()).optional(),
  /** For each credential that came from the environment, the names of the variables that held it. */
  variables: z.record(z.string(), z.array(z.string())).optional(),
  /** The placeholders that a replayed app holds in place of credentials which an earlier reply issued. */
  issued: z.record(z.string(), z.string()).optional(),
  /** What the run, and the hooks around it, had written to the same server. */
  writes: z
    .object({
      /** A digest of the writes that were made alone, in their order. */
      inOrder: z.string().optional(),
      /** The latest writes that were made beside other calls, joined by spaces. */
      beside: z.string().optional(),
      /** How many older ones `beside` leaves out. */
      older: z.int().optional(),
    })
    .optional(),
  /** What stands for this call among the writes of later ones. A call that changed nothing has none. */
  change: z.string().optional(),
  /** Set when the call was made beside others. It is the same for all such calls of one run. */
  besideIn: z.string().optional(),
});

/** What decided an answer, beside its key. A lookup checks it after the key has hit. */
export type Evidence = z.infer<typeof evidenceSchema>;
