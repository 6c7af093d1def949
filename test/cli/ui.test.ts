import { join } from "node:path";
import { expect, test } from "vitest";
import { serve } from "../support/cli.ts";
import { rawRequest } from "../support/raw-request.ts";
import { temporaryDir, writeFiles } from "../support/setting.ts";
import { viewer } from "../viewer/browser.ts";
import { refundSession } from "../viewer/samples.ts";

test("the page comes with everything it needs, and may load nothing from elsewhere", async () => {
  const url = await viewer(temporaryDir());
  const page = await fetch(url);
  expect(page.headers.get("content-security-policy")).toContain("default-src 'none'");

  const assets = [...(await page.text()).matchAll(/(?:src|href)="([^"]+)"/g)].map(
    ([, path]) => new URL(path, url),
  );
  expect(assets.length).toBeGreaterThan(1);
  for (const asset of assets) {
    expect(asset.origin).toBe(new URL(url).origin);
    expect((await fetch(asset)).status).toBe(200);
  }
});

test("a proxy serves the same page, and says where", async () => {
  const dir = temporaryDir();
  const { output } = await serve(["--mode", "strict"], { cwd: dir });
  await expect.poll(() => output.stderr).toMatch(/viewer at http\S+/);
  const [url] = output.stderr.match(/http\S+\/_respool\/ui/);
  expect(await (await fetch(url)).text()).toBe(await (await fetch(await viewer(dir))).text());
});

test("no file outside the folder is served, and no other site reads a recording", async () => {
  const outer = temporaryDir();
  const dir = join(outer, "recordings");
  const { files } = refundSession(dir);
  const {
    files: [outside],
  } = refundSession(join(outer, "private"));
  writeFiles(outer, { "notes.json": "{}" });
  const data = new URL("viewer/", await viewer(dir));
  const file = (query) => `${data}file?${new URLSearchParams(query)}`;
  const session = "support/refunds a late order";

  expect((await fetch(file({ session, file: files[0] }))).status).toBe(200);
  for (const query of [
    { session, file: "../../../notes.json" },
    { session: "..", file: "notes.json" },
    { session: "../private/support/refunds-a-late-order", file: outside },
  ])
    expect((await fetch(file(query))).status).toBe(404);
  const foreign = await rawRequest(file({ session, file: files[0] }), {
    method: "GET",
    headers: { origin: "https://site.example" },
  });
  expect(foreign.status).toBe(403);
});

test("an app that is pointed at the viewer is told to use the proxy", async () => {
  const reply = await fetch(new URL("/v1/responses", await viewer(temporaryDir())), { method: "POST" });
  expect(reply.status).toBe(404);
  expect((await reply.json()).error.message).toContain("respool serve");
});
