import { once } from "node:events";
import { readFileSync } from "node:fs";
import { Agent, request } from "node:http";
import { createInterface } from "node:readline";
import { connect } from "node:tls";
import { startProbed } from "./memory/probed-server.ts";

/** The variables that `serve` prints, as far as these. */
async function printed({ stdout }, names) {
  const variables = {};
  for await (const line of createInterface(stdout)) {
    const [name, value] = line.split(/=(.*)/);
    variables[name] = value;
    if (names.every((wanted) => wanted in variables)) return variables;
  }
  throw new Error(`The proxy printed no ${names.join(" or ")}`);
}

/**
 * Starts a `respool serve` that intercepts the host of `url`, which is on loopback.
 * Its `agent` reaches that host through the proxy, as a client that reads HTTPS_PROXY does.
 */
export async function startIntercepting(args, { host, hostname, protocol }, env) {
  const options = { stdio: ["ignore", "pipe", "ignore", "ipc"], env: { ...process.env, ...env } };
  const server = await startProbed([...args, "--intercept", host], options);
  const variables = await printed(server, ["HTTPS_PROXY", "NODE_EXTRA_CA_CERTS"]);
  const ca = readFileSync(variables.NODE_EXTRA_CA_CERTS);
  const { port, username, password } = new URL(variables.HTTPS_PROXY);
  const headers = { "proxy-authorization": `Basic ${btoa(`${username}:${password}`)}` };
  const agent = new Agent({ keepAlive: true });
  agent.createConnection = (_options, done) => {
    const asked = request({ host: "127.0.0.1", port, method: "CONNECT", path: host, headers, agent: false });
    once(asked.end(), "connect").then(
      ([, socket]) => done(null, protocol === "https:" ? connect({ socket, host: hostname, ca }) : socket),
      done,
    );
  };
  return { ...server, agent };
}
