import { execSync } from "node:child_process";
import { chmodSync, copyFileSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { buildSync } from "esbuild";

rmSync("dist", { recursive: true, force: true });
execSync("tsc", { stdio: "inherit" });

// Loading these packages' modules and ours one by one would be a quarter of the command's start-up.
const BUNDLED = ["zod", "hono", "commander", "lru-cache", "diff", "fastest-levenshtein"];
const { dependencies, peerDependencies } = JSON.parse(readFileSync("package.json", "utf8"));
buildSync({
  entryPoints: ["dist/cli/main.js"],
  outdir: "dist/cli",
  allowOverwrite: true,
  bundle: true,
  splitting: true,
  external: Object.keys({ ...dependencies, ...peerDependencies }).filter((name) => !BUNDLED.includes(name)),
  platform: "node",
  format: "esm",
  // What a bundled CommonJS package requires is built into Node.
  banner: { js: "const require = process.getBuiltinModule;" },
});
for (const name of BUNDLED) {
  const license = readdirSync(`node_modules/${name}`).find((file) => file.startsWith("LICENSE"));
  copyFileSync(`node_modules/${name}/${license}`, `dist/cli/${name.toUpperCase()}-LICENSE`);
}
chmodSync("dist/cli/main.js", 0o755);

// For loaders that cannot `require` an ES module, such as Jest's. Two folders deep, like the files that ask for their URL.
buildSync({
  entryPoints: ["dist/index.js"],
  outfile: "dist/commonjs/index.cjs",
  bundle: true,
  packages: "external",
  platform: "node",
  format: "cjs",
  supported: { "dynamic-import": false },
  define: { "import.meta.url": "__fileUrl" },
  banner: { js: '"use strict";\nconst __fileUrl = require("node:url").pathToFileURL(__filename).href;' },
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
