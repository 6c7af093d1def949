// Captured calls are written by a thread of their own. A disk that hangs would otherwise hold the event loop, or Node's
// few shared threads, which also look up the upstream's address.
import { type MessagePort, Worker } from "node:worker_threads";

interface Write {
  folder: string;
  file: string;
  text: string;
}

/** The thread gets this function as source text, so it may use nothing else of this file. It answers each write in turn. */
function writeEach(): void {
  const fs = process.getBuiltinModule("node:fs");
  const port = process.getBuiltinModule("node:worker_threads").parentPort as MessagePort;
  port.on("message", ({ folder, file, text }: Write) => {
    // The text is whole before it has a name that anything reads.
    const temporary = `${folder}/.${file}.tmp`;
    try {
      if (!fs.existsSync(folder)) fs.mkdirSync(folder, { recursive: true });
      fs.writeFileSync(temporary, text);
      fs.renameSync(temporary, `${folder}/${file}`);
      port.postMessage(undefined);
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      port.postMessage({ code, message });
      // A full disk leaves a part of the file.
      fs.rm(temporary, () => {});
    }
  });
}

let writer: Worker | undefined;
/** What ends each write that the thread has not answered yet, oldest first. */
const unanswered: ((failure: object | undefined) => void)[] = [];

function startWriter(): Worker {
  // The app's preloads are not for this thread.
  const worker = new Worker(`(${writeEach})()`, { eval: true, execArgv: [], env: {} });
  worker.on("message", (failure) => {
    unanswered.shift()?.(failure);
    if (unanswered.length === 0) worker.unref();
  });
  worker.on("error", ({ message }: Error) => {
    writer = undefined;
    for (const answer of unanswered.splice(0)) answer({ message });
  });
  return worker;
}

/** Writes a file whose name nobody else uses. */
export function writeInBackground(write: Write): Promise<void> {
  return new Promise((resolve, reject) => {
    writer ??= startWriter();
    writer.ref();
    writer.postMessage(write);
    unanswered.push((failure) => (failure ? reject(Object.assign(new Error(), failure)) : resolve()));
  });
}
