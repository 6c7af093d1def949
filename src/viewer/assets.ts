import { readFile } from "node:fs/promises";

const TYPES = {
  "index.html": "text/html; charset=utf-8",
  "app.js": "text/javascript; charset=utf-8",
  "app.css": "text/css; charset=utf-8",
  "icon.svg": "image/svg+xml",
};

export type Asset = keyof typeof TYPES;
export const ASSETS = Object.keys(TYPES) as Asset[];

// Goes through the package's root, so that the path works from both src/ and dist/.
const BUILT = new URL("../../dist/viewer/page/", import.meta.url);

export async function assetResponse(name: Asset): Promise<Response> {
  return new Response(await readFile(new URL(name, BUILT)), { headers: { "content-type": TYPES[name] } });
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
