import { readFile } from "node:fs/promises";
import { getMimeType } from "hono/utils/mime";

export const ASSETS = ["index.html", "app.js", "app.css", "icon.svg"];

// Goes through the package's root, so that the path works from both src/ and dist/.
const BUILT = new URL("../../dist/viewer/page/", import.meta.url);

export async function assetResponse(name: string): Promise<Response> {
  const headers = { "content-type": getMimeType(name) ?? "" };
  return new Response(await readFile(new URL(name, BUILT)), { headers });
}

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
];

export const PAGE_HEADERS = {
  "content-security-policy": POLICY.join("; "),
  "cross-origin-resource-policy": "same-origin",
  // The address may hold the token.
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
  "cache-control": "no-store",
};
