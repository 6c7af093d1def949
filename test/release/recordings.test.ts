// Releases 0.1 and 0.2 wrote these recordings, and what they gave on replay. Today's build must agree with them.
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { ENVIRONMENT, PROJECTS } from "../fixtures/format-2/cases.js";
import { runProjects } from "../fixtures/format-2/run.js";
import { respool } from "../support/cli.ts";
import { everythingIn, filesIn, recordingsIn, repository, temporaryDir } from "../support/setting.ts";

const NAMES = Object.keys(PROJECTS);
const CASES = pathToFileURL(join(repository, "test/fixtures/format-2/cases.js"));
const frozen = (format) => join(repository, `test/fixtures/format-${format}/projects`);
const readJson = (...path) => JSON.parse(readFileSync(join(...path), "utf8"));
const storedIn = (dir) => recordingsIn(dir).map((file) => readJson(dir, file));

function copyOf(format) {
  const folder = temporaryDir();
  cpSync(frozen(format), folder, { recursive: true });
  return folder;
}

/** Runs a command of the CLI under a project's rules. It must succeed, and its report is returned. */
async function upkeep(command, folder, name) {
  const cwd = temporaryDir();
  const config = `import { PROJECTS } from "${CASES}";\nexport default PROJECTS["${name}"].rules;\n`;
  writeFileSync(join(cwd, "respool.config.mjs"), config);
  const args = [command, "--json", "--dir", join(folder, name, "recordings")];
  const { code, stdout, stderr } = await respool(args, { cwd, env: ENVIRONMENT });
  expect(code, stdout + stderr).toBe(0);
  return JSON.parse(stdout);
}

async function expectReplayAsReleased(folder, names) {
  const played = await runProjects(repository, "replay", folder, names);
  for (const name of names) {
    const released = readJson(folder, name, "replayed.json");
    for (const session of Object.keys(PROJECTS[name].sessions))
      expect
        .soft(played[name][session], `${name}/${session}`)
        .toEqual({ problems: [], liveCalls: 0, replies: released[session] });
  }
  return played;
}

/** Only the digits of times are blanked, so their place, layout and number still count. */
const withoutTimes = (text) =>
  text.replace(/(?<="(?:recordedAt|durationMs|times)": )(?:"[^"]*"|[\d.]+|\[[^\]]*\])/g, (times) =>
    times.replace(/[\d.]+/g, "0"),
  );

/** Release 0.2 did not have these optional fields, and ignores them. */
const withoutNewFields = (text) => text.replace(/,\n {2}"(evidence|usedBy)": \{\n[\s\S]*?\n {2}\}/, "");

test("every case of release 0.2 replays in strict with no live call, and gives the recorded bytes", async () => {
  const folder = copyOf(2);
  const { dialects } = await expectReplayAsReleased(folder, NAMES);
  expect(everythingIn(folder)).toBe(everythingIn(frozen(2)));

  // A reply differs from its file only where today's values were put back, or it came over a WebSocket.
  const exact = storedIn(join(folder, "dialects/recordings")).filter(
    ({ response, variables, session }) => response && !variables && session !== "websocket",
  );
  expect(exact).not.toEqual([]);
  for (const { session, response } of exact)
    expect(dialects[session].replies.map(({ body }) => body)).toContain(response.body.join(""));
});

test("recording the cases afresh writes the names and bytes of release 0.2, apart from times and new fields", async () => {
  const folder = temporaryDir();
  const names = NAMES.filter((name) => !PROJECTS[name].isKeyedAnew);
  await runProjects(repository, "record", folder, names);

  const files = filesIn(frozen(2)).filter(
    (file) => names.includes(file.split("/")[0]) && !file.endsWith("/replayed.json"),
  );
  expect(filesIn(folder)).toEqual(files);
  for (const file of files) {
    const textIn = (dir) => withoutTimes(readFileSync(join(dir, file), "utf8"));
    expect.soft(withoutNewFields(textIn(folder)), file).toBe(textIn(frozen(2)));
  }
});

// A recording names its own presets, so the projects that have no other rule share one folder and need no config.
const needsConfig = (name) => Object.keys(PROJECTS[name].rules).some((rule) => rule !== "presets");
const GROUPS = [
  ...NAMES.filter(needsConfig).map((name) => ({ config: name, names: [name] })),
  { config: "dialects", names: NAMES.filter((name) => !needsConfig(name)) },
];

test.for(GROUPS)(
  "check passes and rekey changes nothing under the rules of $config",
  async ({ config, names }) => {
    const folder = temporaryDir();
    const dir = join(folder, config, "recordings");
    for (const name of names) cpSync(join(frozen(2), name, "recordings"), dir, { recursive: true });
    const recordings = recordingsIn(dir).length;
    // A newer dialect has more to say in a transcript.
    const contents = () => (PROJECTS[config].isKeyedAnew ? storedIn(dir) : everythingIn(dir));
    const before = contents();

    expect(await upkeep("check", folder, config)).toMatchObject({ recordings, problems: [] });
    expect(await upkeep("rekey", folder, config)).toMatchObject({ recordings, changes: [] });
    expect(contents()).toEqual(before);
  },
);

test.for([1, 2])(
  "pinned tools of format %i pass check, and replay before and after rekey",
  async (format) => {
    const folder = copyOf(format);
    const marks = storedIn(join(folder, "pinned/recordings")).map(({ respool, pinned }) => ({
      respool,
      pinned,
    }));
    expect(marks).toEqual(PROJECTS.pinned.sessions.pinned.map(() => ({ respool: format, pinned: true })));

    const [check] = await Promise.all([
      upkeep("check", folder, "pinned"),
      expectReplayAsReleased(folder, ["pinned"]),
    ]);
    expect(check.problems).toEqual([]);
    expect((await upkeep("rekey", folder, "pinned")).pinned).toHaveLength(marks.length);
    await expectReplayAsReleased(folder, ["pinned"]);
  },
);
