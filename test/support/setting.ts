// Things that a test sets up, each removed when the test ends.
import {
  cpSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, sep } from "node:path";
import OpenAI from "openai";
import { onTestFinished } from "vitest";
import { startProxy } from "../../src/index.ts";
import { startUpstream } from "./upstream.ts";

export const repository = join(import.meta.dirname, "../..");
export const API_KEY = "sk-proj-T3stK3yT3stK3yT3stK3yT3stK3y0000";

export function temporaryDir() {
  const dir = realpathSync.native(mkdtempSync(join(tmpdir(), "respool-")));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true, maxRetries: 10 }));
  return dir;
}

export function writeFiles(dir, files) {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), text);
  }
}

/** A user's project, in which the built `respool` and every package of this repository can be imported. */
export function project(files = {}) {
  const dir = temporaryDir();
  writeFiles(dir, { "package.json": '{ "type": "module" }', ...files });
  mkdirSync(join(dir, "node_modules"));
  for (const name of readdirSync(join(repository, "node_modules")).filter((name) => !name.startsWith(".")))
    symlinkSync(join(repository, "node_modules", name), join(dir, "node_modules", name), "junction");
  symlinkSync(repository, join(dir, "node_modules/respool"), "junction");
  return dir;
}

/** Puts a copy in place of the project's link to respool. Test runners transform a linked package, which takes seconds. */
export function installed(dir) {
  const folder = join(dir, "node_modules/respool");
  if (!lstatSync(folder, { throwIfNoEntry: false })?.isSymbolicLink()) return dir;
  unlinkSync(folder);
  for (const part of ["dist", "package.json"])
    cpSync(join(repository, part), join(folder, part), { recursive: true });
  return dir;
}

export async function upstream(script) {
  const started = await startUpstream(script);
  onTestFinished(started.close);
  return started;
}

/** A proxy with an `openai` client and a bare `post`. Without an `upstream` it is strict, so nothing can leave the machine. */
export async function proxy(options) {
  const logs = [];
  const mode = options.upstream ? "auto" : "strict";
  const started = await startProxy({ config: false, mode, log: (line) => logs.push(line), ...options });
  onTestFinished(() => started.close({ passed: false }));
  const post = (body, { path = "/responses", headers, ...init } = {}) =>
    fetch(started.url + path, {
      method: "POST",
      headers: { "content-type": "application/json", ...headers },
      body: typeof body === "string" || body instanceof Uint8Array ? body : JSON.stringify(body),
      ...init,
    });
  return { ...started, logs, post, openai: new OpenAI({ baseURL: started.url, apiKey: API_KEY }) };
}

/** It leaves out respool's `.gitattributes`, which is the same in every folder. */
const allFilesIn = (dir) =>
  readdirSync(dir, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && entry.name !== ".gitattributes")
    .map((entry) =>
      join(entry.parentPath, entry.name)
        .slice(dir.length + 1)
        .replaceAll(sep, "/"),
    )
    .sort();

/** Every file below `dir` but those in the trash, relative and sorted. */
export const filesIn = (dir) => allFilesIn(dir).filter((file) => !/(^|\/)\.trash\//.test(file));

export const recordingsIn = (dir) =>
  filesIn(dir).filter((file) => !/(session\.json|transcript\.md)$/.test(file));

/** The names and contents of all files, in the trash too, for showing that a value is in none. */
export const everythingIn = (dir) =>
  allFilesIn(dir)
    .map((file) => `${file}\n${readFileSync(join(dir, file), "utf8")}`)
    .join("\n");
