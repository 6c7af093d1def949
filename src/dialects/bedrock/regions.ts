// Which of Bedrock's hosts a call is meant for. Its client knows, and says so in the call's headers.
import type { IncomingHttpHeaders } from "node:http";

export const SIGNATURE =
  /^AWS4-HMAC-SHA256 Credential=([^/]+)\/\d+\/([^/]+)\/([^/]+)\/.*SignedHeaders=([^,]+),\s*Signature=(\w+)/;

/** The preload gives `no-region-1` to a client that has none. */
export const isRegion = (text = ""): boolean => /^(?!no-)[a-z]+(-[a-z]+)+-\d+$/.test(text);

export const clientsRegion = (headers: IncomingHttpHeaders): string | undefined =>
  SIGNATURE.exec(headers.authorization ?? "")?.[2] ?? headers["x-respool-region"]?.toString();

export const regionalHost = (region = ""): string | undefined =>
  isRegion(region)
    ? `bedrock-runtime.${region}.amazonaws.${region.startsWith("eusc-") ? "eu" : "com"}`
    : undefined;
