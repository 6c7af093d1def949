import { hash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { relative, resolve, sep } from "node:path";
import { getOrInsert } from "../core/collections.js";
import type { Owner } from "./manifest.js";

/** Ignores white space, so that a CRLF checkout agrees. */
export const testFileDigest = (path: string): string =>
  hash("sha256", readFileSync(path, "utf8").replace(/\s/g, "")).slice(0, 12);

/** Why a session's test is known to exist no more, if it is. `root` is the recordings folder. */
export function whyGone(
  root: string,
  { file, config, absentFrom }: Owner,
): "file_gone" | "test_gone" | undefined {
  const path = resolve(root, file);
  if (!existsSync(path))
    return config !== undefined && existsSync(resolve(root, config)) ? "file_gone" : undefined;
  // An edit since then may have brought the test back.
  return absentFrom !== undefined && absentFrom === testFileDigest(path) ? "test_gone" : undefined;
}

/** A path as `Owner` holds it. */
export const pathFrom = (root: string, path: string): string => relative(root, path).replaceAll(sep, "/");

/** What follows the test file in a session's name: the titles of the suites and of the test. */
export const titlesOf = (session: string): string => session.replace(/^.*?\.(py|[cm]?[jt]sx?)\//, "");

export const lastTitle = (session: string): string => session.slice(session.lastIndexOf("/") + 1);

/** What runners add to titles: `(hooks)` and the like, the number of an equal title, and pytest's parameters. */
const ADDED_TO_TITLES = /(^|\/)\(\w+\)(?=\/|$)| \((\d+|teardown)\)$|\[.*\]$/g;

function holdsWhole(text: string, title: string): boolean {
  for (let at = text.indexOf(title); at !== -1; at = text.indexOf(title, at + 1))
    if (!/\w/.test(text.charAt(at - 1) + text.charAt(at + title.length))) return true;
  return false;
}

/** Whether Python code defines or asks for the fixture. Its name may well be a word in a prompt too. */
const namesFixture = (text: string, name: string): boolean =>
  new RegExp(`def ${name}\\(|[(,]\\s*${name}\\s*[,:)]|["']${name}["']`).test(text);

/** Reads each test file once. */
export class TestFileTexts {
  readonly #texts = new Map<string, string>();

  /** Whether the file holds each title of the session's test. One that generates its titles does not. */
  spells(path: string, session: string): boolean {
    const text = getOrInsert(this.#texts, path, () => readFileSync(path, "utf8"));
    const fixture = /\/\(fixtures\)\/(?:.*\/)?(\w+)(?: \(teardown\))?$/.exec(session)?.[1];
    if (fixture && !namesFixture(text, fixture)) return false;
    const titles = titlesOf(session).replace(ADDED_TO_TITLES, "").split("/");
    return titles.every((title) => title === "" || holdsWhole(text, title));
  }
}
