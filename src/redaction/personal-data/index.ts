import type { Hider } from "./hider.js";

export const PERSONAL_DATA = ["hide", "keep"] as const;

export interface PersonalDataSettings {
  /** What becomes of e-mail addresses, card numbers and phone numbers in captures and traces. Default `hide`. */
  personalData?: (typeof PERSONAL_DATA)[number];
}

/** Gives traffic with stand-ins for its personal data. Hide first and summarize then, since a summary may cut a value. */
export type PersonalData = Pick<Hider, "text" | "json" | "asIn" | "request" | "response">;

const KEEPS_ALL: PersonalData = {
  text: (text) => text,
  json: (value) => value,
  asIn: () => (value) => value,
  request: (request) => request,
  response: (response) => response,
};

/** Use one for all calls that belong together: a number that it has seen as a phone's is found in any form after that. */
export async function personalDataOf({ personalData }: PersonalDataSettings): Promise<PersonalData> {
  return personalData === "keep" ? KEEPS_ALL : new (await import("./hider.js")).Hider();
}
