import { execSync } from "node:child_process";
import { cpSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { expect, test } from "vitest";
import { PAGES, proseOf } from "../../support/manual.ts";
import { repository, temporaryDir, writeFiles } from "../../support/setting.ts";

/** npm's own list. It packs a copy without scripts, since `prepare` would rebuild dist/ under the other tests. */
function packedFiles() {
  const cwd = temporaryDir();
  const { scripts, ...manifest } = JSON.parse(readFileSync(join(repository, "package.json"), "utf8"));
  writeFiles(cwd, { "package.json": JSON.stringify(manifest) });
  for (const name of ["README.md", "CHANGELOG.md", "LICENSE", "docs"])
    cpSync(join(repository, name), join(cwd, name), { recursive: true });
  const [{ files }] = JSON.parse(execSync("npm pack --dry-run --json --offline", { cwd, encoding: "utf8" }));
  return files.map(({ path }) => path);
}

/** As GitHub names them. */
const anchorsOf = (page) =>
  [...proseOf(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

const linksOf = (page) =>
  [...proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].map(([link, path, anchor]) => ({
    link: `${page}: ${link}`,
    target: path ? posix.join(posix.dirname(page), path) : page,
    anchor,
  }));

test("every relative link and anchor resolves in the packed package", () => {
  const packed = packedFiles();
  const broken = PAGES.flatMap(linksOf).filter(
    ({ target, anchor }) => !packed.includes(target) || (anchor && !anchorsOf(target).includes(anchor)),
  );

  expect(broken.map(({ link }) => link)).toEqual([]);
});

test("the README leads to the index, and the index to every page", () => {
  const index = "docs/README.md";
  const targetsOf = (page) => linksOf(page).map(({ target }) => target);
  const reached = ["README.md", index, ...targetsOf(index)];

  expect(targetsOf("README.md")).toContain(index);
  expect(PAGES.filter((page) => !reached.includes(page))).toEqual([]);
});
