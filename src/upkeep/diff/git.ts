// All that `diff` asks of git. It takes five processes at most, however many files there are.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { dirname, relative, sep } from "node:path";
import { hasCode, RespoolError } from "../../core/errors.js";
import { excerpt, quoted } from "../../core/printable.js";

const refusal = (message: string): RespoolError => new RespoolError("git", message);

/** One folder of a repository, as a commit has it. */
export class CommittedFolder {
  readonly commit: string;
  /** Git runs in the folder, or in the nearest one above it that exists. */
  readonly #cwd: string;
  /** Leads from there to the folder. It is empty, or ends in `/`. */
  readonly #prefix: string;

  constructor(
    folder: string,
    readonly ref: string,
  ) {
    let cwd = folder;
    while (!existsSync(cwd) && cwd !== dirname(cwd)) cwd = dirname(cwd);
    this.#cwd = cwd;
    this.#prefix = cwd === folder ? "" : `${relative(cwd, folder).replaceAll(sep, "/")}/`;
    this.commit = this.#resolve(folder);
  }

  /** The id of each file's content, by the file's path below the folder. */
  list(): Map<string, string> {
    const ids = new Map<string, string>();
    for (const row of this.#rows(["ls-tree", "-r", "-z", this.commit])) {
      const [, id, path] = /^100\d+ blob (\w+)\t(.*)$/s.exec(row) ?? [];
      if (id && path) ids.set(path.slice(this.#prefix.length), id);
    }
    return ids;
  }

  /** The contents with these ids. */
  read(ids: ReadonlySet<string>): Map<string, Buffer> {
    const contents = new Map<string, Buffer>();
    if (ids.size === 0) return contents;
    const output = this.#output(["cat-file", "--batch"], `${[...ids].join("\n")}\n`);
    let at = 0;
    for (const id of ids) {
      // Each content follows a line of the form `<id> blob <size>`, and ends in a newline of git's own.
      const start = output.indexOf("\n", at) + 1;
      const size = Number(output.toString("latin1", at, start).split(" ")[2]);
      if (Number.isNaN(size))
        throw refusal(
          `The repository lacks files of ${quoted(this.ref)}. Run "git fetch", or clone it again.`,
        );
      contents.set(id, output.subarray(start, start + size));
      at = start + size + 1;
    }
    return contents;
  }

  /** The id that git gives to this content. Its length tells which hash the repository uses. */
  idOf(content: Buffer): string {
    const hash = createHash(this.commit.length === 40 ? "sha1" : "sha256");
    return hash.update(`blob ${content.length}\0`).update(content).digest("hex");
  }

  /** How many of the folder's files an unfinished merge or rebase has left in conflict. */
  countUnmerged(): number {
    const rows = this.#rows(["ls-files", "--unmerged", "-z"]);
    return new Set(rows.map((row) => row.slice(row.indexOf("\t")))).size;
  }

  #resolve(folder: string): string {
    const name = quoted(this.ref);
    if (/^(-|\^|$)/.test(this.ref))
      throw refusal(`${name} is no git ref. Give a branch, a tag or a commit, such as main.`);
    const repository = this.#run(["rev-parse", "--is-shallow-repository"]);
    if (repository.status !== 0) {
      throw refusal(
        `diff needs the recordings in a git repository, and git finds none that it can use at ${folder}. ` +
          `Run "git init" and commit them, or check --dir. Git says: ${excerpt(String(repository.stderr), 400)}`,
      );
    }
    const { status, stdout } = this.#run(["rev-parse", "--verify", "--quiet", `${this.ref}^{commit}`]);
    if (status === 0) return String(stdout).trim();
    if (this.ref === "HEAD")
      throw refusal(
        "This branch has no commit yet, so there is nothing to compare with. Commit the recordings first.",
      );
    if (this.ref.includes(".."))
      throw refusal(
        `${name} is a range. Give one commit, such as the one that "git merge-base main HEAD" prints.`,
      );
    if (String(repository.stdout).trim() === "true") {
      throw refusal(
        `Git knows no commit ${name}, and this clone is shallow. Fetch that commit, as with "git fetch origin BRANCH:BRANCH" ` +
          'or "git fetch --unshallow". In GitHub Actions, give actions/checkout "fetch-depth: 0".',
      );
    }
    throw refusal(
      `Git knows no commit ${name}. Check its spelling with "git branch --all", or run "git fetch".`,
    );
  }

  #rows(args: string[]): string[] {
    return String(this.#output([...args, "--", `./${this.#prefix}`]))
      .split("\0")
      .filter(Boolean);
  }

  #output(args: string[], input?: string): Buffer {
    const { status, stdout, stderr } = this.#run(args, input);
    if (status === 0) return stdout;
    throw refusal(
      `git ${args[0]} failed: ${excerpt(String(stderr), 400)}. Check the repository with "git fsck".`,
    );
  }

  #run(args: string[], input?: string): { status: number | null; stdout: Buffer; stderr: Buffer } {
    // A hook may get GIT_DIR alone, with which git would take the folder that it runs in for the repository's root.
    const env = process.env.GIT_WORK_TREE ? process.env : { ...process.env, GIT_DIR: undefined };
    const options = { cwd: this.#cwd, env, input, maxBuffer: Infinity };
    const result = spawnSync("git", ["--literal-pathspecs", ...args], options);
    // A git that ends before it has read its input says why itself.
    if (!result.error || hasCode(result.error, "EPIPE")) return result;
    throw refusal(
      `diff needs git, which did not start: ${result.error.message}. Install git, and put it on the PATH.`,
    );
  }
}
