// Installs respool outside the checkout, from its tarball and from a git URL, and uses it without the optional peers.
import assert from "node:assert/strict";

import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import spawn from "cross-spawn";

const APP = `
import { loadSession, replayTool } from "respool";
import { toEvaluationRows } from "respool/evals";
const refund = await replayTool("issue_refund", async () => "ran")({ orderId: 41, amount: 38 });
const [row] = toEvaluationRows(await loadSession("refund-agent"));
console.log(row.messages.at(-1).content.includes(refund.reference));
`;

// On Windows npm and respool are .cmd files, which Node alone cannot start.
function run(cwd, command, ...args) {
  const { status, error, stdout, stderr } = spawn.sync(command, args, { cwd, encoding: "utf8" });
  assert.equal(status, 0, `${command} failed: ${error ?? stderr}`);
  return stdout;
}

function checkInstall(app, ...source) {
  mkdirSync(app);
  writeFileSync(join(app, "package.json"), '{ "type": "module" }');
  writeFileSync(join(app, "app.js"), APP);
  cpSync("recordings/refund-agent", join(app, "recordings/refund-agent"), { recursive: true });
  run(app, "npm", "install", "--prefer-offline", "--no-audit", ...source);

  const installed = join(app, "node_modules/respool");
  const { exports, peerDependencies } = JSON.parse(readFileSync(join(installed, "package.json"), "utf8"));
  for (const file of Object.values(exports).flatMap((entry) => (entry.types ? Object.values(entry) : [])))
    assert.ok(existsSync(join(installed, file)), `${file} is not in the package`);
  assert.ok(
    existsSync(join(installed, "python/src/respool/pytest_plugin.py")),
    "python/ is not in the package",
  );
  for (const peer of Object.keys(peerDependencies))
    assert.ok(!existsSync(join(app, "node_modules", peer)), `${peer} was installed, though optional`);

  const respool = (...args) => run(app, join(app, "node_modules/.bin/respool"), ...args);
  assert.equal(
    respool("run", "--mode", "strict", "--session", "refund-agent", "--", "node", "app.js"),
    "true\n",
  );
  assert.match(respool("export", "--format", "harness"), /issue_refund/);

  cpSync(join(installed, "examples/production-to-test"), app, { recursive: true });
  assert.match(respool("extract", "production", "--search", "card expired", "--to", "declined"), /order 41/);
}

const scratch = mkdtempSync(join(tmpdir(), "respool-package-"));
try {
  const tarball = run(".", "npm", "pack", "--pack-destination", scratch).trim().split("\n").at(-1);
  checkInstall(join(scratch, "from-tarball"), "--engine-strict", join(scratch, tarball));
  // This one builds respool, with development dependencies that may ask for a newer Node.
  checkInstall(join(scratch, "from-git"), `git+${pathToFileURL(".")}`);
  console.log("The package installs and runs from its tarball and from a git URL.");
} finally {
  rmSync(scratch, { recursive: true, force: true, maxRetries: 10 });
}
