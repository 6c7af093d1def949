import talkback from "talkback";

const [path, host] = process.argv.slice(2);
await talkback({
  path,
  host,
  port: 0,
  record: host ? "NEW" : "DISABLED",
  silent: true,
  summary: false,
}).start();
