import { getOrInsert, groupBy } from "../../core/collections.js";
import { digest } from "../../core/digest.js";
import type { Evidence } from "../../core/evidence.js";
import type { Secrets } from "../../redaction/secrets.js";
import type { Manifest } from "../../store/manifest.js";
import { fileName, keyStemOf, parseFileName, siblingStem, takeOf } from "../../store/names.js";
import type { SessionStore } from "../../store/store.js";
import { safeSessionName } from "../../transcript/safe-names.js";

export interface FileToName {
  file: string;
  /** The stem that today's rules give it. */
  stem: string;
  evidence?: Evidence;
  /** A digest of what it will hold. */
  content: string;
}

export interface Naming {
  /** Each file's new name. A copy of another file has that one's. */
  names: Map<string, string>;
  copies: Set<string>;
  /** Recordings of different requests that are now takes of one, in the order of those takes. */
  collisions: { stem: string; files: string[] }[];
}

const sourceOf = ({ file }: FileToName): string => parseFileName(file)?.stem ?? file;
/** A merge can bring a file back under its old name. It is the same exchange, and no further take. */
function findOriginals(group: FileToName[], stem: string): Map<FileToName, FileToName> {
  const inPlace = groupBy(
    group.filter((one) => sourceOf(one) === stem),
    ({ content }) => content,
  );
  const originals = new Map<FileToName, FileToName>();
  for (const one of group) {
    const original = sourceOf(one) === stem ? undefined : inPlace.get(one.content)?.[0];
    if (original) originals.set(one, original);
  }
  return originals;
}

/** Keeps recordings with different evidence apart, also when today's rules give their requests one key. */
function besideEachOther(toName: readonly FileToName[]): FileToName[] {
  const firstEvidence = new Map<string, string>();
  const stems = new Map<string, string>();
  const stemFor = (one: FileToName): string => {
    const source = sourceOf(one);
    if (parseFileName(one.file) && keyStemOf(source) !== source)
      return one.stem + source.slice(keyStemOf(source).length);
    if (!one.evidence) return one.stem;
    const { host, headers, fields, environment, secrets, caller } = one.evidence;
    const evidence = JSON.stringify([
      host,
      headers,
      environment,
      one.evidence.arguments,
      secrets,
      caller,
      fields,
    ]);
    if (!firstEvidence.has(one.stem)) firstEvidence.set(one.stem, evidence);
    return firstEvidence.get(one.stem) === evidence ? one.stem : siblingStem(one.stem, digest(evidence));
  };
  return toName.map((one) => {
    // The takes of one stem stay together.
    const move = `${sourceOf(one)} ${one.stem}`;
    const stem = getOrInsert(stems, move, () => stemFor(one));
    return { ...one, stem };
  });
}

/** `toName` come in the order in which a replay should serve them. */
export function chooseNames(toName: readonly FileToName[]): Naming {
  const naming: Naming = { names: new Map(), copies: new Set(), collisions: [] };
  const before = groupBy(toName, sourceOf);
  for (const [stem, group] of groupBy(besideEachOther(toName), (one) => one.stem)) {
    const originals = findOriginals(group, stem);
    const distinct = group.filter((one) => !originals.has(one));
    const sources = groupBy(distinct, sourceOf);
    // Takes that only move together keep their numbers, and any gap that was left to be recorded again.
    if (
      sources.size === 1 &&
      distinct.every((one) => before.get(sourceOf(one))?.length === distinct.length)
    ) {
      for (const one of distinct) naming.names.set(one.file, fileName(stem, takeOf(one.file)));
    } else {
      // The takes of each old key keep their own order.
      for (const takes of sources.values()) takes.sort((a, b) => takeOf(b.file) - takeOf(a.file));
      const files = distinct.flatMap((one) => sources.get(sourceOf(one))?.pop()?.file ?? []);
      for (const [index, file] of files.entries()) naming.names.set(file, fileName(stem, index + 1));
      if (sources.size > 1) naming.collisions.push({ stem, files });
    }
    for (const [{ file }, original] of originals) {
      naming.names.set(file, naming.names.get(original.file) ?? original.file);
      naming.copies.add(file);
    }
  }
  return naming;
}

/** The same object unless it still has a secret name that its folder has lost. Until the move, the folder needs that name. */
export function withSafeName(manifest: Manifest, session: SessionStore, secrets: Secrets): Manifest {
  const safe = safeSessionName(manifest.session, secrets);
  return safe === manifest.session || manifest.session === session.name
    ? manifest
    : { ...manifest, session: safe };
}
