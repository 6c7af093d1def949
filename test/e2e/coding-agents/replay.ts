// Records each real CLI against a scripted upstream, and replays it elsewhere.
// Usage: npm run test:coding-agents -- [--replays N] [agent...]
import { ok } from "node:assert";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { networkInterfaces, tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { AGENTS, type Agent } from "./agents.ts";
import { makeMachine } from "./machine.ts";
import { startModel } from "./upstream.ts";

const PROMPT = "Run the tests, and say whether they pass.";

async function tryAgent(agent: Agent, replays: number, root: string) {
  const machines = Array.from({ length: replays + 2 }, (_, number) => number);
  const script = { shell: agent.shell, commands: [], answer: "" };
  const model = await startModel(script);
  const origin = new URL(model.url).origin;
  const [first, last, ...others] = machines.map((number) =>
    makeMachine(root, number, {
      homeFiles: agent.files?.(`${origin}/unproxied`),
      fakesTime: !agent.isStatic,
    }),
  );
  Object.assign(script, {
    commands: [
      "pwd; ls -l; echo $HOME",
      `cat ${first.checkout}/sum.mjs`,
      "node --test",
      "cat missing.txt",
      // Too long to send whole. A script's result would be cut at a place that moves with its wall time.
      ...(agent.name === "codex" ? [] : ["seq 1 12000"]),
    ],
    answer: `The tests of ${first.checkout} pass.`,
  });

  const dir = ["--dir", join(root, "recordings")];
  const preset = ["--preset", agent.preset];
  const run = (machine, flags: string[], prompt = PROMPT, env = {}) =>
    machine.respool(["run", "--upstream", model.url, ...flags, "--", ...agent.command(prompt)], {
      ANTHROPIC_BASE_URL: origin,
      ...agent.env,
      ...env,
    });
  const replay = (machine, flags = [...dir, ...preset], prompt = PROMPT) =>
    run(machine, ["--mode", "strict", "--fail-on-unused", ...flags], prompt);
  const keys = { OPENAI_API_KEY: "placeholder-key", ANTHROPIC_API_KEY: "placeholder-key" };
  const expect = (claim: string, { output }, holds: unknown) => {
    ok(holds, `${agent.name}: not true that ${claim}.\n${output.replace(/^\d+\n/gm, "")}`);
    console.log(`${agent.name}: ${claim}`);
  };
  const missed = ({ code, output }, pattern: RegExp) =>
    code !== 0 && pattern.test(output) && !output.includes("replayTool");
  const replayed = ({ code, stdout, output }, { checkout }) =>
    code === 0 && stdout.includes(`The tests of ${checkout} pass.`) && / 0 recorded, 0 missed/.test(output);

  try {
    const recorded = await run(first, [...dir, ...preset], PROMPT, keys);
    expect("it records", recorded, recorded.code === 0 && recorded.stdout.includes(script.answer));
    const shown = await first.respool(["show", "--json", ...dir]);
    expect(
      "its commands really ran",
      shown,
      /pass 1/.test(shown.stdout) && /No such file/.test(shown.stdout),
    );
    const checked = await last.respool(["check", ...dir]);
    expect("check passes elsewhere", checked, checked.code === 0);
    const rekeyed = await last.respool(["rekey", ...dir, ...preset]);
    expect("rekey changes nothing elsewhere", rekeyed, /Changed 0 of/.test(rekeyed.output));

    const contacts = model.contacts();
    for (const [index, machine] of others.entries()) {
      const result = await replay(machine);
      expect(`replay ${index + 1} of ${replays} passes`, result, replayed(result, machine));
    }
    const edited = await replay(last, undefined, PROMPT.replace("pass", "fail"));
    expect("an edited prompt misses", edited, missed(edited, /No recording matches/));
    // The same size, and unknown to git, so that only a command's output shows it.
    const source = join(last.checkout, "sum.mjs");
    const sound = readFileSync(source, "utf8");
    last.hideFromGit("sum.mjs");
    writeFileSync(source, sound.replace("+", "-"));
    const broken = await replay(last);
    expect("a changed output misses", broken, missed(broken, /Only a tool's result differs/));
    writeFileSync(source, sound);
    expect("no replay reached the upstream", broken, model.contacts() === contacts);

    const plain = ["--dir", join(root, "without-preset")];
    await run(first, plain, PROMPT, keys);
    const advised = await replay(last, plain);
    const advice = new RegExp(`Only what a preset covers differs.*\\n.*--preset ${agent.preset}`);
    expect("without the preset, the miss names it", advised, missed(advised, advice));
    await first.respool(["rekey", ...plain, ...preset]);
    const mended = await replay(last, [...plain, ...preset]);
    expect("following that advice mends it", mended, replayed(mended, last));
  } finally {
    await model.close();
  }
}

const { values, positionals } = parseArgs({
  options: { replays: { type: "string", default: "10" } },
  allowPositionals: true,
});
const names = AGENTS.map(({ name }) => name);
ok(
  positionals.every((name) => names.includes(name)),
  `The agents are ${names.join(", ")}.`,
);
ok(
  `${Object.keys(networkInterfaces())}` === "lo",
  "Run this with no network but loopback: npm run test:coding-agents",
);

for (const agent of AGENTS.filter(({ name }) => positionals.length === 0 || positionals.includes(name))) {
  const root = mkdtempSync(join(tmpdir(), "respool-agents-"));
  try {
    await tryAgent(agent, Number(values.replays), root);
    rmSync(root, { recursive: true });
  } catch (error) {
    console.error(`${error.message}\nIts files are in ${root}.`);
    process.exitCode = 1;
  }
}
