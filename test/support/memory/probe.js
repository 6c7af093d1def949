// Preloaded into a server under measurement. It reports to the parent over IPC.
import { existsSync, readdirSync } from "node:fs";
import { Server } from "node:net";
import { peakBytes } from "./peak-memory.js";

// Some peers would listen on every interface.
const { listen } = Server.prototype;
let listening = 0;
Server.prototype.listen = function (...args) {
  // A proxy that intercepts has a second port.
  if (listening++ === 0) this.once("listening", () => process.send({ port: this.address().port }));
  const callback = args.find((arg) => typeof arg === "function");
  return listen.call(this, { port: 0, host: "127.0.0.1", backlog: 4096 }, callback);
};

process.on("message", ({ collect }) => {
  if (collect) for (let pass = 0; pass < 3; pass++) globalThis.gc();
  const { user, system } = process.cpuUsage();
  const { heapUsed, external } = process.memoryUsage();
  process.send({
    cpuMicros: user + system,
    peakBytes: peakBytes(),
    heldBytes: heapUsed + external,
    handles: existsSync("/dev/fd") ? readdirSync("/dev/fd").length : process.getActiveResourcesInfo().length,
  });
});
process.on("disconnect", () => process.exit());
