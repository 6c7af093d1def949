// The limit: it reads the request and sends one fixed reply.
import { readFileSync } from "node:fs";
import { createServer } from "node:http";

const reply = readFileSync(process.argv[2]);
const headers = { "content-type": reply[0] === 0x7b ? "application/json" : "text/event-stream" };
createServer((request, response) => {
  request
    .on("end", () => response.writeHead(200, { ...headers, "content-length": reply.length }).end(reply))
    .resume();
}).listen(0, "127.0.0.1");
