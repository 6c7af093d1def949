// Where an answer came from: a host, and the path by which a gateway picks a provider or an account.
import { digest } from "../core/digest.js";

const LOOPBACK = /^(localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\])$/;
/** The upstream may be another respool, whose URL names a run or a caller. */
const RUN_IN_PATH = /^(\/[rc]\/[\da-f-]{32,36})+/;
/** This stands for a step that is each machine's own, such as a key. */
const ANY_STEP = "*";
/** So few digits tell two steps apart, and cannot give away an account's id or a key. */
const STEP_DIGITS = 6;

/** The host, followed by the steps of `path`. A local server gets a new port at each start, so its port is left out. */
export function addressOf({ host, hostname }: URL, path: string): string {
  const [name, counted] = LOOPBACK.test(hostname)
    ? ["localhost", path.replace(RUN_IN_PATH, "")]
    : [host, path];
  return [name, ...counted.split("/").filter(Boolean)].join("/");
}

/** An address as a recording keeps it, with a digest for each step of its path. */
export function hideSteps(address: string, isMachinesOwn: (step: string) => boolean): string {
  const [host, ...steps] = address.split("/");
  const hidden = steps.map((step) => (isMachinesOwn(step) ? ANY_STEP : digest(step).slice(0, STEP_DIGITS)));
  return [host, ...hidden].join("/");
}

/** Both addresses are as `hideSteps` gives them. */
export function isSameAddress(stored: string, today = ""): boolean {
  if (stored === today) return true;
  const [before, now] = [stored.split("/"), today.split("/")];
  const fits = (step: string, index: number): boolean =>
    step === now[index] || step === ANY_STEP || now[index] === ANY_STEP;
  return before.length === now.length && before.every(fits);
}

export const hostIn = (address = ""): string => address.replace(/\/.*/s, "");
