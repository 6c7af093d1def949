/** What keeps a call from going live in a mode that would let it. */
export interface Obstacle {
  advice: string;
  firstStep?: string;
}

export const WAITS_FOR_UPDATE: Obstacle = {
  advice: "In watch mode a changed request waits, as a snapshot does. To record it, press u.",
};

export const comesBeforeFork = (liveFrom: number): Obstacle => ({
  advice: `It has to replay, since liveFrom lets only the calls from the user's message ${liveFrom} on go live. Lower liveFrom, or first record the session without it.`,
  firstStep: "remove liveFrom",
});

export const needsKey = (variable: string): Obstacle => ({
  advice: `Recording it needs a key: set ${variable}. With no key, mode accept can keep an answer whose set-up alone has changed.\n  If the app fetches its own key, set placeholderKeys to false. If the upstream needs none, any value will do.`,
  firstStep: `set ${variable}`,
});
