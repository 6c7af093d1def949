import { type ChildProcess, spawn } from "node:child_process";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const;

/** A launcher such as npx gets the group's signal too, and passes it on to us within this time. */
const ECHO_MS = 500;

/**
 * Node does not say whether a signal was sent to this process or, like Ctrl-C, to its whole group. An idle process
 * in the group tells. The function that is returned ends it, and gives the signal that it had died of, if any.
 */
function startWitness(): () => Promise<NodeJS.Signals | null> {
  // A console on Windows sends Ctrl-C to all its processes, and nothing else can send one.
  if (process.platform === "win32") return async () => "SIGINT";
  const witness = spawn("cat", { stdio: ["pipe", "ignore", "ignore"] });
  const ended = new Promise<NodeJS.Signals | null>((resolve) => {
    witness.once("exit", (_code, signal) => resolve(signal)).once("error", () => resolve(null));
  });
  return () => {
    witness.stdin.destroy();
    return ended;
  };
}

/**
 * Has the child get each of our signals once, since many programs take a second Ctrl-C as "quit now".
 * Returns the function that ends this.
 */
export function passSignalsOn(child: ChildProcess, onSignal: () => void): () => void {
  let askWitness = startWitness();
  let handled = Promise.resolve();
  const reachedGroupAt = new Map<NodeJS.Signals, number>();
  const passOn = (signal: NodeJS.Signals): void => {
    onSignal();
    const witnessed = askWitness();
    askWitness = startWitness();
    handled = handled.then(async () => {
      const ofGroup = await witnessed;
      if (ofGroup) reachedGroupAt.set(ofGroup, Date.now());
      if (Date.now() - (reachedGroupAt.get(signal) ?? 0) > ECHO_MS) child.kill(signal);
    });
  };
  for (const signal of SIGNALS) process.on(signal, passOn);
  return () => {
    for (const signal of SIGNALS) process.off(signal, passOn);
    void askWitness();
  };
}
