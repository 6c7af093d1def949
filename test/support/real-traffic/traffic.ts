import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** The folder of real OpenAI traffic, with `cassettes/` and `vcr/` in it. Suites that need it skip without it. */
export const trafficDir = process.env.RESPOOL_TRAFFIC;

export function loadCassettes(name = "cassettes") {
  if (!trafficDir) return [];
  const folder = join(trafficDir, name);
  return readdirSync(folder).map((file) => ({
    name: file.replace(/\.json$/, ""),
    ...JSON.parse(readFileSync(join(folder, file), "utf8")),
  }));
}

export const loadAllCassettes = () => [...loadCassettes(), ...loadCassettes("more/cassettes")];

export const bytesOf = (message) => Buffer.from(message.body ?? "", message.bodyEncoding ?? "utf8");

/** Some sources stripped the content type. */
export function headersOf(message) {
  if (!message.body || message.headers["content-type"]) return message.headers;
  const type = /^(event|data):/.test(message.body) ? "text/event-stream" : "application/json";
  return { ...message.headers, "content-type": type };
}
