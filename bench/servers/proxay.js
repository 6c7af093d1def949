import { RecordReplayServer } from "proxay/dist/server.js";

const [tapeDir, host] = process.argv.slice(2);
await new RecordReplayServer({
  initialMode: host ? "record" : "replay",
  tapeDir,
  host,
  defaultTapeName: "tape",
  exactRequestMatching: true,
}).start(0);
