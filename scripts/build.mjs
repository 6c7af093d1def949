import { execSync } from "node:child_process";
import {
  chmodSync,
  copyFileSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";
import { build } from "rolldown";

rmSync("dist", { recursive: true, force: true });
execSync("tsc", { stdio: "inherit" });

/** Two folders deep, like the files that ask for their URL. */
const asCommonJs = {
  bundle: true,
  platform: "node",
  format: "cjs",
  define: { "import.meta.url": "__fileUrl" },
  banner: { js: '"use strict";\nconst __fileUrl = require("node:url").pathToFileURL(__filename).href;' },
};

// No CommonJS file can leave these out, since Jest cannot `require` them.
const ES_MODULES_ONLY = ["p-limit", "yocto-queue"];

// Loading modules one by one would be a third of the start-up, so the command and the plugin are bundled with these.
const BUNDLED = [
  "zod",
  "hono",
  "@hono/node-server",
  "commander",
  "lru-cache",
  "diff",
  "fastest-levenshtein",
  ...ES_MODULES_ONLY,
];
const { dependencies, peerDependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const packagesExcept = (bundled) =>
  Object.keys({ ...dependencies, ...peerDependencies }).filter((name) => !bundled.includes(name));
const importsOf = (packages) => packages.map((name) => new RegExp(`^${name}(/|$)`));
const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
const { output: chunks } = await build({
  input: { main: "dist/cli/main.js", plugin: "dist/vitest/plugin.js" },
  platform: "node",
  external: importsOf(packagesExcept(BUNDLED)),
  write: false,
  output: {
    // Node loads CommonJS sooner than ES modules. esbuild, which builds the rest, cannot split it.
    format: "cjs",
    strict: true,
    // To `import()` a CommonJS package, Node would first scan all of its text for its exports.
    dynamicImportInCjs: false,
    comments: false,
    entryFileNames: "[name].cjs",
    chunkFileNames: "[name].cjs",
    // All that a proxy needs to start is one file. What the source loads on demand stays in files of its own.
    codeSplitting: { groups: [{ name: "proxy", test: /dist.server.server\.js$/ }] },
  },
});
mkdirSync("dist/bundle");
// One character outside ASCII would make V8 hold a whole file at two bytes each, and load it a third slower.
for (const { fileName, code } of chunks)
  writeFileSync(`dist/bundle/${fileName}`, code.replace(/[\x80-\uffff]/g, escaped));
for (const name of BUNDLED) {
  const license = readdirSync(`node_modules/${name}`).find((file) => /^license/i.test(file));
  copyFileSync(`node_modules/${name}/${license}`, `dist/bundle/${basename(name).toUpperCase()}-LICENSE`);
}
writeFileSync(
  "dist/cli/main.js",
  `#!/usr/bin/env node
await process.getBuiltinModule("node:module").createRequire(import.meta.url)("../bundle/main.cjs").finished;
`,
);
chmodSync("dist/cli/main.js", 0o755);
writeFileSync(
  "dist/vitest/plugin.js",
  `export const { respool } = process.getBuiltinModule("node:module").createRequire(import.meta.url)("../bundle/plugin.cjs");\n`,
);

const { INTERCEPT_PRELOAD, providerPreloads } = await import("../dist/config/preloads.js");
buildSync({
  ...asCommonJs,
  entryPoints: ["dist/client/preload.js"],
  outfile: fileURLToPath(INTERCEPT_PRELOAD),
  packages: "external",
});
for (const [url, source] of providerPreloads()) writeFileSync(new URL(url), `"use strict";\n${source};\n`);

// Vitest loads this anew for each test file, so it is one file that imports only the packages that it uses.
await build({
  input: "dist/vitest/worker/hooks.js",
  platform: "node",
  external: importsOf(packagesExcept([])),
  treeshake: { moduleSideEffects: "no-external" },
  output: { file: "dist/vitest/worker/hooks.js", codeSplitting: false },
});

// For loaders that cannot `require` an ES module, such as Jest's.
buildSync({
  ...asCommonJs,
  entryPoints: ["dist/index.js"],
  outfile: "dist/commonjs/index.cjs",
  external: packagesExcept(ES_MODULES_ONLY),
  supported: { "dynamic-import": false },
});

buildSync({
  absWorkingDir: `${process.cwd()}/src/viewer/page`,
  entryPoints: ["app.tsx", "app.css", "index.html", "icon.svg"],
  outdir: "../../../dist/viewer/page",
  loader: { ".html": "copy", ".svg": "copy" },
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  banner: { js: `/* Includes Preact.\n${readFileSync("node_modules/preact/LICENSE", "utf8")}*/` },
});
