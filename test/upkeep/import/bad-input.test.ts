import { truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { Store } from "../../../src/store/store.ts";
import { readSource } from "../../../src/upkeep/import/document.ts";
import { MAX_BYTES, MAX_YAML_BYTES, MAX_YAML_TOKENS } from "../../../src/upkeep/import/limits.ts";
import { DIALECTS, exchange } from "../../support/cassettes.ts";
import { sized } from "../../support/scale.ts";
import { API_KEY, filesIn, temporaryDir } from "../../support/setting.ts";
import { imported } from "./support.ts";

const TALK = [exchange("Hello", "Hi"), exchange("More", "Yes", { stream: true })];
const CASSETTE = DIALECTS.vcrpy(TALK);
const MIB = 1024 * 1024;
// Members of a gzip file are decompressed one after the other.
const bomb = () => Buffer.concat(Array(MAX_BYTES / MIB + 1).fill(gzipSync(Buffer.alloc(MIB))));
const chain = (count, link) =>
  Array.from(
    { length: count },
    (_, level) => `a${level}: &a${level} ${level ? link(`*a${level - 1}`) : "x"}`,
  ).join("\n");

test.each([
  ["an empty file", () => "", /It is empty/],
  ["UTF-16", () => Buffer.from(`\ufeff${CASSETTE}`, "utf16le"), /Save it as UTF-8/],
  ["a conflict", () => `<<<<<<< ours\n${CASSETTE}=======\n>>>>>>> theirs\n`, /merge conflict/],
  ["half a HAR", () => DIALECTS.HAR(TALK).slice(0, 600), /not valid JSON/],
  ["half a gzip file", () => gzipSync(CASSETTE).subarray(0, 200), /compression is damaged/],
  ["two cassettes in one", () => `${CASSETTE}---\n${CASSETTE}`, /several YAML documents/],
  ["an alias of itself", () => "interactions: &a [*a]", /alias with no finished anchor/],
  ["aliases that multiply", () => chain(30, (alias) => `[${Array(9).fill(alias)}]`), /aliases expanded/],
  [
    "aliases of a long text",
    () => `a: &a ${"x".repeat(MIB)}\nb: [${Array(300).fill("*a")}]`,
    /aliases expanded/,
  ],
  ["aliases that nest", () => chain(200, (alias) => `[${alias}]`), /nesting is over the limit of 128/],
  ["deep block YAML", () => `${"- ".repeat(20_000)}x`, /nesting/],
  ["deep flow YAML", () => "[".repeat(20_000), /nesting/],
  ["deep JSON", () => `{"log":${"[".repeat(20_000)}`, /nesting/],
  ["too much YAML", () => Buffer.alloc(MAX_YAML_BYTES + 1, "a"), /YAML is over the limit of 32 MiB/],
  ["too many tokens", () => `[${",".repeat(MAX_YAML_TOKENS)}]`, /2,000,000 tokens/],
  ["a file that unpacks too far", bomb, /Decompressed, it is over the limit of 256 MiB/],
  [
    "a body that unpacks too far",
    () => DIALECTS["HAR in base64"]([{ ...TALK[0], reply: bomb() }]),
    /entry 1: Decompressed, its bodies are over the limit of 256 MiB/,
  ],
])("%s is refused by name, and nothing is written", async (_, content, message) => {
  const { dir, error } = await imported(content());
  expect(error).toMatch(message);
  expect(error).toContain("cassette-0");
  expect(filesIn(dir)).toEqual([]);
});

test("a file over the limit is refused", async () => {
  const path = join(temporaryDir(), "huge.har");
  writeFileSync(path, "");
  truncateSync(path, MAX_BYTES + 1);
  await expect(readSource(path)).rejects.toThrow(/It is over the limit of 256 MiB/);
});

/** Any other exception than a clear refusal escapes `imported`, and fails the property. */
async function expectSoundOutcome(content) {
  const { dir, error, imported: count } = await imported(content);
  const session = new Store(dir).session("default");
  expect(session.files().map((file) => session.read(file))).toHaveLength(error ? 0 : count);
  expect(error ?? "").not.toContain(API_KEY);
  expect(error ?? "").not.toMatch(/Cannot read prop|is not a function|call stack|respool-import-/);
}

const RUNS = { seed: 7, numRuns: sized(60, 3000) };
const samples = Object.values(DIALECTS).map((write) => write(TALK));

test("damaged text gives sound recordings or a clear error", async () => {
  const insert = fc.constantFrom(
    "",
    "\n",
    ": ",
    "- ",
    "'",
    '"',
    "{",
    "]",
    "&a ",
    "*a",
    "!!binary ",
    "\t",
    "\0",
    "? ",
    "|",
  );
  const edits = fc.array(fc.tuple(fc.nat(100_000), fc.nat(30), insert), { minLength: 1, maxLength: 3 });
  await fc.assert(
    fc.asyncProperty(fc.constantFrom(...samples), edits, (sample, chosen) =>
      expectSoundOutcome(
        chosen.reduce((text, [at, length, put]) => {
          const start = at % text.length;
          return text.slice(0, start) + put + text.slice(start + length);
        }, sample),
      ),
    ),
    RUNS,
  );
});

test("any value in any field gives sound recordings or a clear error", async () => {
  const documents = ["vcrpy", "pydantic-ai", "Ruby as JSON", "Go", "R with raw bodies", "HAR from Polly"].map(
    (name) => parse(DIALECTS[name](TALK)),
  );
  const slotsIn = (value) =>
    typeof value === "object" && value !== null
      ? Object.keys(value).flatMap((key) => [[value, key], ...slotsIn(value[key])])
      : [];
  await fc.assert(
    fc.asyncProperty(
      fc.constantFrom(...documents),
      fc.nat(),
      fc.jsonValue({ maxDepth: 2 }),
      (document, at, value) => {
        const copy = structuredClone(document);
        const slots = slotsIn(copy);
        const [holder, key] = slots[at % slots.length];
        holder[key] = value;
        return expectSoundOutcome(JSON.stringify(copy));
      },
    ),
    RUNS,
  );
});
