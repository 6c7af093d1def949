// Preloaded into a command under measurement. It writes what the command used to descriptor 3.
import { writeSync } from "node:fs";
import { peakBytes } from "../../test/support/memory/peak-memory.js";

process.on("exit", () => {
  const { userCPUTime, systemCPUTime } = process.resourceUsage();
  writeSync(3, JSON.stringify({ cpuMicros: userCPUTime + systemCPUTime, peakBytes: peakBytes() }));
});
