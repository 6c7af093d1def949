import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { respool } from "../support/cli.ts";
import { downgrade } from "../support/format-1.ts";
import { proxy, recordingsIn, temporaryDir, upstream } from "../support/setting.ts";

test("check warns of old files that hold a failure or a cut reply, and does not fail for them", async () => {
  const dir = temporaryDir();
  const { post } = await proxy({ dir, upstream: (await upstream()).url });
  const bodies = { cut: ['{"id": "resp'], failure: ['{"error": {"code": 429}}'], sound: undefined };
  for (const input of Object.keys(bodies)) await post({ input });
  for (const file of recordingsIn(dir)) {
    const recording = JSON.parse(readFileSync(join(dir, file), "utf8"));
    recording.response.body = bodies[recording.request.body.input] ?? recording.response.body;
    writeFileSync(join(dir, file), JSON.stringify(recording));
  }
  await downgrade(dir);
  const { code, stdout } = await respool(["check", "--dir", dir], { cwd: temporaryDir() });
  expect(code).toBe(0);
  expect(stdout.trim().split("\n")).toEqual([
    `\`npx respool rekey --dir ${dir}\` can upgrade 3 recordings from format 1.`,
    expect.stringMatching(/cut\..*\[warning\] Its reply is cut off/),
    expect.stringMatching(/failure\..*\[warning\] Its reply is a failure/),
    "Checked 3 recordings: no problems.",
  ]);
});
