import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { fileName, sessionFolder, stemOf, withoutSlug } from "../../src/store/names.ts";
import { Store } from "../../src/store/store.ts";
import { filesIn, proxy, temporaryDir, upstream } from "../support/setting.ts";

const AWKWARD = [
  "a/b",
  "a\\b",
  "a//b",
  "a/b/",
  "/etc/x",
  "../../out",
  "a/../b",
  "Refund",
  "refund",
  "REFUND",
  "é",
  "e\u0301",
  "注文",
  "🎉",
  "x".repeat(500),
  `${"x".repeat(500)}y`,
  "con",
  "NUL.txt",
  "a:b*?",
  "dot.",
  " ",
  "a/session.json",
  "%2F",
  "a\nb",
  ".git",
];

function expectPortable(folder) {
  expect(folder.length).toBeLessThanOrEqual(125);
  for (const segment of folder.split("/")) {
    expect(segment).toMatch(/^[a-z0-9_][a-z0-9_.~-]*$/);
    expect(segment).not.toMatch(/^(con|prn|aux|nul|com\d|lpt\d)(\.|$)|\.$/);
  }
}

test("awkward session names stay inside the folder and apart, and can be listed again", async () => {
  const outer = temporaryDir();
  const dir = join(outer, "one/two/recordings");
  const askAll = async ({ url }) => {
    const answers = [];
    for (const name of AWKWARD) {
      const at = url.replace("/v1", `/s/${encodeURIComponent(name)}/v1/responses`);
      answers.push((await (await fetch(at, { method: "POST", body: '{"input":"Hi"}' })).json()).id);
    }
    return answers;
  };
  const recorded = await askAll(await proxy({ dir, upstream: (await upstream()).url }));
  expect(new Set(recorded).size).toBe(AWKWARD.length);
  expect(await askAll(await proxy({ dir }))).toEqual(recorded);
  expect(filesIn(dir)).toHaveLength(filesIn(outer).length);
  expect(
    new Store(dir)
      .sessions()
      .map(({ name }) => name)
      .sort(),
  ).toEqual([...AWKWARD].sort());
});

test("any two names get folders that differ and are legal on Windows and macOS", () => {
  const piece = fc.oneof(
    fc.constantFrom(...AWKWARD, "/", ".", "..", "~", "a", "A"),
    fc.string({ unit: "binary" }),
  );
  const name = fc.array(piece, { minLength: 1, maxLength: 4 }).map((pieces) => pieces.join("") || "a");
  const apart = fc.property(name, name, (a, b) => {
    expectPortable(sessionFolder(a));
    expect(sessionFolder(a) === sessionFolder(b)).toBe(a === b);
  });
  fc.assert(apart, { seed: 1, numRuns: 1000 });
});

test("a plain name is its own folder", () => {
  expect(sessionFolder("refunds/late-order")).toBe("refunds/late-order");
});

test.for(["a.b", "0123456789abcdef0123", "x"])(
  "the parts of a name with the slug %s are found in any take",
  (slug) => {
    const key = "0123456789abcdef0123";
    for (const take of [1, 2, 1234567]) {
      const file = fileName(`${slug}.${key}`, take);
      expect([stemOf(file), slug + withoutSlug(file)]).toEqual([`${slug}.${key}`, file]);
    }
  },
);
