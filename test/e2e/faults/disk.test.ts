import { execFile } from "node:child_process";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, onTestFinished, test } from "vitest";
import { CLI } from "../../support/cli.ts";
import { everythingIn, proxy, temporaryDir, upstream } from "../../support/setting.ts";

const body = { model: "gpt-5", input: "Hello" };

describe.skipIf(process.platform === "win32")("a disk that takes no more", () => {
  test("full: a clear error, a failed run though the app carries on, and the old recording intact", async () => {
    const dir = temporaryDir();
    const live = await upstream(() => "word ".repeat(2000));
    await (await proxy({ dir, upstream: live.url })).post(body);
    const before = everythingIn(dir);

    // A limit on file size makes a write fail half way, as a full disk does, and needs no privileges.
    const app = `fetch(process.env.OPENAI_BASE_URL + "/responses", { method: "POST", body: '${JSON.stringify(body)}' })`;
    const run = [
      CLI,
      "run",
      "--dir",
      dir,
      "--mode",
      "record",
      "--upstream",
      live.url,
      "--",
      process.execPath,
      "-e",
      app,
    ];
    const limited = ["-c", 'ulimit -f 4 && exec "$@"', "sh", process.execPath, ...run];
    const failure = await promisify(execFile)("sh", limited).catch((error) => error);
    expect(failure).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/Cannot write to .*Free some space/),
    });
    expect(everythingIn(dir)).toBe(`.trash/.gitignore\n*\n\n${before}`);
  });

  test("read-only: a clear error and a failed run, while old recordings still replay", async () => {
    const dir = temporaryDir();
    const { url } = await upstream();
    await (await proxy({ dir, upstream: url })).post(body);
    const before = everythingIn(dir);
    const auto = await proxy({ dir, upstream: url });

    chmodSync(dir, 0o755);
    chmodSync(join(dir, "default"), 0o555);
    // Permissions do not bind root.
    const isRoot = process.geteuid() === 0;
    if (isRoot) process.seteuid(65534);
    onTestFinished(() => {
      if (isRoot) process.seteuid(0);
      chmodSync(join(dir, "default"), 0o755);
    });
    expect((await auto.post(body)).headers.get("x-respool")).toBe("replayed");
    expect(await (await auto.post({ ...body, input: "New" })).text()).toMatch(/Cannot write to .*writable/);
    expect((await auto.close()).problems).toMatchObject([{ code: "write_failed" }]);
    expect(everythingIn(dir)).toBe(before);
  });
});
