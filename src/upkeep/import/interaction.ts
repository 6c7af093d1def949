import { asObject } from "../../core/json/values.js";
import { badCassette, RESTORE } from "./limits.js";

export interface Message {
  /** With lower-case names. A name may come more than once. */
  headers: [string, string][];
  /** As the file has it, so perhaps compressed. Absent when there was a body that the file does not hold. */
  body: Buffer | undefined;
}

/** One exchange of a cassette or a HAR file, in the shape that all dialects share. */
export interface Interaction {
  /** Where it stands in its file, from 1. */
  number: number;
  method: string;
  url: string;
  request: Message;
  /** 0 when no whole reply came. */
  status: number;
  response: Message;
  startedAt?: number;
  durationMs?: number;
}

export const headerIn = ({ headers }: Pick<Message, "headers">, name: string): string | undefined =>
  headers.find(([other]) => other === name)?.[1];

export function required<T>(value: T | undefined, number: number, what: string): T {
  if (value === undefined) throw badCassette(`Its entry ${number} has no ${what}`, RESTORE);
  return value;
}

export const statusFrom = (value: unknown): number | undefined =>
  (typeof value === "string" || typeof value === "number") && /^-?\d{1,3}$/.test(`${value}`)
    ? Number(value)
    : undefined;

/** R writes UTC without saying so. Scrubbed dates, such as `<DATE>` or the epoch, count as none. */
export function timeFrom(value: unknown): number | undefined {
  if (typeof value !== "string") return undefined;
  const time = Date.parse(value.replace(/^(\d{4}-\d\d-\d\d) (\d\d:\d\d:\d\d)$/, "$1T$2Z"));
  return time > Date.UTC(2015) && time < Date.UTC(9999) ? time : undefined;
}

export const isForm = (message: Pick<Message, "headers">): boolean =>
  /^multipart\//i.test(headerIn(message, "content-type") ?? "");

/** Reads an object of names, each with a value or a list of values. */
export const headersFrom = (given: unknown): Message["headers"] =>
  Object.entries(asObject(given) ?? {}).flatMap(([name, values]) =>
    [values]
      .flat()
      .flatMap((value: unknown): Message["headers"] =>
        typeof value === "string" || typeof value === "number" || Buffer.isBuffer(value)
          ? [[name.toLowerCase(), `${value}`]]
          : [],
      ),
  );
