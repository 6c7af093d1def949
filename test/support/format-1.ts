import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { key1 } from "../../src/format-1/key/index.ts";
import { Key1Secrets } from "../../src/format-1/key/secrets.ts";
import { fileName, takeOf } from "../../src/store/names.ts";
import { filesIn } from "./setting.ts";

/** Rewrites every recording below `dir` as format 1 would have stored and named it. */
export async function downgrade(dir, rules = {}) {
  const stored = filesIn(dir).flatMap((file) => {
    const text = readFileSync(join(dir, file), "utf8").replace(/\[redacted[^\]]*\]/g, "[redacted]");
    rmSync(join(dir, file));
    return /(session\.json|transcript\.md)$/.test(file) ? [] : { file, recording: JSON.parse(text) };
  });
  stored.sort(
    (a, b) =>
      a.recording.recordedAt.localeCompare(b.recording.recordedAt) ||
      takeOf(basename(a.file)) - takeOf(basename(b.file)),
  );
  const takes = new Map();
  for (const { file, recording } of stored) {
    const asked = recording.request ?? { method: "TOOL", path: recording.toolName, body: recording.input };
    const request = new Key1Secrets(rules).redact(
      { ...asked, headers: undefined, propertyOrders: undefined },
      [],
    );
    const { stem } = await key1(request, rules, {
      historyDigest: recording.conversation?.held,
      stored: recording,
    });
    const place = join(dirname(file), stem);
    takes.set(place, (takes.get(place) ?? 0) + 1);
    const old = {
      ...recording,
      respool: 1,
      objects: undefined,
      evidence: undefined,
      request: recording.request && request,
    };
    writeFileSync(join(dir, fileName(place, takes.get(place))), JSON.stringify(old, null, 2));
  }
}
