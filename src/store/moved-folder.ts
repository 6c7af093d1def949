// A folder's name may end in a hash of its session's whole name. So after the user has moved a test file's folder by
// hand, the sessions in it are not where their new names lead. Nor are they when the file's new name is one that respool
// would have simplified.

import { posix } from "node:path";
import { getOrInsert } from "../core/collections.js";
import { entriesOf } from "./folders.js";
import { soundManifest } from "./marks.js";
import { sessionFolder } from "./names.js";
import { lastTitle, titlesOf } from "./owners.js";
import { SessionStore } from "./store.js";

const readablePart = (folderName: string): string => folderName.replace(/~[0-9a-f]{12}$/, "");

function nameIn(session: SessionStore): string | undefined {
  const [first] = session.files();
  return soundManifest(session)?.session ?? (first && session.readIfSound(first)?.session);
}

/** Where the session's folder lies if its test file's folder has the very name of that file. */
function parentAsTyped(name: string): string[] {
  const titles = titlesOf(name);
  const file = name.slice(0, -titles.length);
  if (file === "" || file.split(/[/\\]/).includes("..")) return [];
  const [, ...suites] = posix.dirname(sessionFolder(`file/${titles}`)).split("/");
  return [posix.join(file, ...suites, ".")];
}

/** Finds such sessions. It lists each folder once, so it is good for one pass over a suite. */
export class MovedFolders {
  readonly #listings = new Map<string, { place: string; readable: string }[]>();
  readonly #oldNames = new Map<string, string | undefined>();

  constructor(private readonly root: string) {}

  /** The session of that name, in the folder that it had under its old one. */
  find(name: string): SessionStore | undefined {
    const own = sessionFolder(name);
    const readable = readablePart(posix.basename(own));
    const parents = new Set([posix.dirname(own), ...parentAsTyped(name)]);
    const found = [...parents]
      .flatMap((parent) => this.#listing(parent))
      .filter(
        (other) =>
          // A long name is cut, and the file's new name may have moved the cut.
          (other.readable.startsWith(readable) || readable.startsWith(other.readable)) &&
          lastTitle(this.#oldName(other.place) ?? "") === lastTitle(name),
      );
    const hasSameTitles = ({ place }: { place: string }): boolean =>
      titlesOf(this.#oldName(place) ?? "") === titlesOf(name);
    const place = (found.length > 1 ? found.find(hasSameTitles) : found[0])?.place;
    const session = place === undefined ? undefined : new SessionStore(this.root, place, name);
    return session?.stamp() ? session : undefined;
  }

  #listing(parent: string): { place: string; readable: string }[] {
    return getOrInsert(this.#listings, parent, () =>
      entriesOf(`${this.root}/${parent}`)
        .filter((entry) => entry.isDirectory())
        .map(({ name }) => ({ place: posix.join(parent, name), readable: readablePart(name) })),
    );
  }

  /** Gives nothing for a session that is where its name leads. */
  #oldName(place: string): string | undefined {
    if (!this.#oldNames.has(place)) {
      const name = nameIn(new SessionStore(this.root, place, place));
      this.#oldNames.set(place, name && sessionFolder(name) !== place ? name : undefined);
    }
    return this.#oldNames.get(place);
  }
}
