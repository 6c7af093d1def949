import { execSync } from "node:child_process";
import { chmodSync, readFileSync, rmSync } from "node:fs";
import { buildSync } from "esbuild";

rmSync("dist", { recursive: true, force: true });
execSync("tsc", { stdio: "inherit" });

// Finding a hundred small modules would be a sixth of the command's start-up.
buildSync({
  entryPoints: ["dist/cli/main.js"],
  outdir: "dist/cli",
  allowOverwrite: true,
  bundle: true,
  splitting: true,
  packages: "external",
  platform: "node",
  format: "esm",
});
chmodSync("dist/cli/main.js", 0o755);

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
