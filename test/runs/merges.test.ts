import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { resolveSettings } from "../../src/config/settings.ts";
import { Store } from "../../src/store/store.ts";
import { checkSession } from "../../src/upkeep/check/check-session.ts";
import { findMarked } from "../../src/upkeep/prune/removal.ts";
import { scriptedSuite } from "../support/in-process/scripted-suite.ts";
import { everythingIn, filesIn, writeFiles } from "../support/setting.ts";

const TESTS = { "Refunds an order": ["Hello", "tool", "Refund it"], short: ["Hello"] };
const FILES = { "a.test.js": TESTS };

async function repository() {
  const suite = await scriptedSuite();
  const settings = [
    "-c",
    "user.name=Test",
    "-c",
    "user.email=test@example.com",
    "-c",
    "commit.gpgsign=false",
  ];
  const git = (...args) => execFileSync("git", [...settings, ...args], { cwd: suite.root, encoding: "utf8" });
  const commit = () => git("add", "-A") + git("commit", "-qm", "Change", "--allow-empty");
  git("init", "-qb", "main");
  await suite.run(FILES);
  commit();

  /** Each side is what one run gets. */
  async function merge(ours, theirs) {
    git("checkout", "-qb", "theirs");
    await suite.run(...theirs);
    commit();
    git("checkout", "-q", "main");
    git("clean", "-qfdx");
    await suite.run(...ours);
    commit();
    git("clean", "-qfdx");
    spawnSync("git", [...settings, "merge", "theirs"], { cwd: suite.root });
  }

  async function problemsOfCheck() {
    const rules = await resolveSettings({ config: false, dir: suite.dir });
    const checks = new Store(suite.dir)
      .sessions()
      .map((session) => checkSession({ session, files: filesIn(session.folder) }, rules, {}));
    return (await Promise.all(checks)).flatMap(({ problems }) =>
      problems.filter(({ kind }) => kind !== "accepted"),
    );
  }

  return { ...suite, git, commit, merge, problemsOfCheck };
}

const edit = (prompt, files = FILES) => [files, { prompt, prune: true }];
const accept = (prompt, files = FILES) => [files, { prompt, mode: "accept" }];
const RECORD = [FILES, { mode: "record", prune: true }];
const MOVED = { "b.test.js": TESTS };
const ADDED = { "a.test.js": { ...TESTS, added: ["New", "More"] } };
const retitled = (title) => ({ "a.test.js": { [title]: TESTS["Refunds an order"], short: TESTS.short } });

test.for([
  ["edit the prompt", edit("A"), edit("B"), edit("A and B"), 3],
  ["edit the prompt, and theirs wins", edit("A"), edit("B"), edit("B"), 0],
  [
    "edit the prompt and keep the old files",
    [FILES, { prompt: "A" }],
    [FILES, { prompt: "B" }],
    edit("B"),
    0,
  ],
  ["record an edit each, and accept both", edit("A"), edit("B"), accept("A and B"), 0],
  ["accept an edit each", accept("A"), accept("B"), accept("A and B"), 0],
  ["accept an edit and rename the file", accept("A"), [MOVED], accept("A", MOVED), 0],
  ["rename the file and accept an edit", [MOVED], accept("B"), accept("B", MOVED), 0],
  ["record anew and accept an edit", RECORD, accept("B"), accept("B"), 0],
  // Their tool result comes with our first answer, and no recording has both.
  ["accept an edit and record anew", accept("A"), RECORD, edit("A"), 1],
  ["rename the file and record anew", [MOVED], RECORD, accept("Be brief.", MOVED), 0],
  ["make the same edit", edit("A"), edit("A"), edit("A"), 0],
  ["add the same test", [ADDED], [ADDED], [ADDED], 0],
  ["rename the file and edit the prompt", [MOVED], edit("B"), edit("B", MOVED), 0],
  ["edit the prompt and rename the file", edit("A"), [MOVED], edit("A", MOVED), 0],
  ["give a test different titles", [retitled("Ours")], [retitled("Theirs")], [retitled("Theirs")], 0],
  ["record anew and edit the prompt", RECORD, edit("B"), edit("B"), undefined],
])("when two branches %s, one run finishes the merge", async ([, ours, theirs, merged, paid]) => {
  const repo = await repository();
  await repo.merge(ours, theirs);
  expect(everythingIn(repo.dir)).not.toContain("<<<<<<<");

  const after = await repo.run(...merged);
  expect(after.problems).toEqual([]);
  if (paid !== undefined) expect(after.paid).toBe(paid);
  expect(await repo.problemsOfCheck()).toEqual([]);
  repo.commit();
  const again = await repo.run(...merged);
  expect(again).toMatchObject({ paid: 0, answers: after.answers });
  expect(repo.git("status", "--porcelain")).toBe("");
});

test("git sees a renamed file's recordings as renamed", async () => {
  const repo = await repository();
  await repo.run(MOVED);
  repo.git("add", "-A");
  const lines = repo.git("status", "--porcelain").split("\n");
  expect(lines.filter((line) => /[0-9a-f]{20}\.json/.test(line)).map((line) => line[0])).toEqual([..."RRRR"]);
});

test("the attributes cover respool's files alone, keep the user's lines, and are not written by a replay", async () => {
  const repo = await repository();
  const path = join(repo.dir, ".gitattributes");
  writeFileSync(path, "*.png binary");
  for (const mode of ["strict", "auto"]) await repo.run(FILES, { mode });
  expect(readFileSync(path, "utf8")).toBe("*.png binary");

  await repo.run(FILES, { prompt: "New" });
  const attributes = (file) => repo.git("check-attr", "-a", `recordings/${file}`);
  for (const file of filesIn(repo.dir)) {
    expect(attributes(file)).toContain("merge: unset");
    expect(attributes(file).includes("linguist-generated: set")).toBe(file.endsWith(".json"));
  }
  expect([attributes("mine.json"), attributes("a.png")]).toEqual([
    "",
    expect.stringContaining("binary: set"),
  ]);
});

test.for(["session.json", "transcript.md"])(
  "markers in %s fail no run, and auto removes them",
  async (name) => {
    const repo = await repository();
    const before = everythingIn(repo.dir);
    for (const file of filesIn(repo.dir).filter((file) => file.endsWith(name))) {
      const text = readFileSync(join(repo.dir, file), "utf8");
      writeFiles(repo.dir, { [file]: `<<<<<<< HEAD\n${text}=======\n${text}>>>>>>> theirs\n` });
    }
    for (const mode of ["strict", "auto"])
      expect(await repo.run(FILES, { mode })).toMatchObject({ paid: 0, problems: [] });
    expect(everythingIn(repo.dir)).toBe(before);
  },
);

test("prune deletes nothing on the word of one branch's session.json", async () => {
  const repo = await repository();
  await repo.merge([FILES, { prompt: "A" }], [FILES, { prompt: "B" }]);
  expect(findMarked(new Store(repo.dir)).removals).toEqual([]);
});
