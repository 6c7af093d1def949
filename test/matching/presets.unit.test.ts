import { describe, expect, test } from "vitest";
import { dialectOf } from "../../src/dialects/index.ts";
import { AnnouncedPaths } from "../../src/matching/folders.ts";
import { identifyRequest } from "../../src/matching/identity.ts";

const ANN = { checkout: ["/home/ann/shop"], home: ["/home/ann"], temp: ["/var/folders/zz/ab_1/T"] };
const CI = { checkout: ["/app"], home: ["/root"], temp: ["/tmp"] };

const said = (content) => ({ role: "user", content });
const printed = (output) => ({ type: "function_call_output", call_id: "call_1", output });
const responses = (...input) => ({ method: "POST", path: "/v1/responses", body: { model: "m", input } });

const identify = (request, presets, folders = ANN, inputs = {}) =>
  identifyRequest(request, dialectOf(request), { presets, folders }, inputs);

/** Whether what Ann recorded answers today's request in CI. */
async function matches(preset, recorded, today) {
  const [was, is] = [await identify(recorded, [preset], ANN), await identify(today, [preset], CI)];
  return was.stem === is.stem;
}

describe("paths", () => {
  test.for([
    ["Read /home/ann/shop/a.ts.", "Read /app/a.ts."],
    ["In /home/ann/shop.", "In /app."],
    ["at file:///home/ann/shop/a.js:1", "at file:///app/a.js:1"],
    ["\u001b[2m/home/ann/shop", "\u001b[2m/app"],
    ["/home/ann/notes and /home/ann/shop", "/root/notes and /app"],
    ["/var/folders/zz/ab_1/T/run-a1B2c3/out.txt", "/tmp/run-Zz9Yy8/out.txt"],
    ["src/app, /app-old and /apple, in /tmp", "src/app, /app-old and /apple, in /tmp"],
  ])("%j replays as %j", async ([recorded, today]) => {
    expect(await matches("paths", responses(said(recorded)), responses(said(today)))).toBe(true);
  });

  test.for([
    ["/home/ann/shop/a.ts", "/app/b.ts"],
    ["/home/ann/shop/a.ts", "/root/a.ts"],
    ["/home/ann/shop/a.ts", "/etc/a.ts"],
    ["/home/ann/shop-old", "/app-old"],
    ["/tmp/passed.txt", "/tmp/failed.txt"],
    ["/tmp/run-a1/a /tmp/run-a1/a", "/tmp/run-b2/a /tmp/run-c3/a"],
    ["/home/ann/shop", "{{_checkout:1}}"],
  ])("%j differs from %j", async ([recorded, today]) => {
    expect(await matches("paths", responses(said(recorded)), responses(said(today)))).toBe(false);
  });

  test("a home at the root of the file system is no value", async () => {
    const { keyed } = await identify(responses(said("a / b")), ["paths"], { ...CI, home: ["/"] });
    expect(keyed.input[0].content).toBe("a / b");
  });

  test("a stored request keeps its key on a machine whose own folders it happens to name", async () => {
    const request = responses(said("Copy /home/ann/shop to /app, and /var/folders/zz/ab_1/T/x1 to /root"));
    const { stem, variables } = await identify(request, ["paths"]);
    const stored = { variables, presets: ["paths"] };

    expect((await identify(request, ["paths"], CI, { stored })).stem).toBe(stem);
    expect((await identify(request, undefined, CI, { stored })).stem).toBe(stem);
    expect((await identify(request, [], CI, { stored })).stem).not.toBe(stem);
  });
});

describe("durations", () => {
  const outputsMatch = (was, is) => matches("durations", responses(printed(was)), responses(printed(is)));

  test.for([
    ["✔ adds 2 (1.25ms)", "✔ adds 2 (13.5ms)"],
    ["# pass 2\n# duration_ms 81.2", "# pass 2\n# duration_ms 7"],
    ["ok 2\n  duration_ms: 0.5", "ok 2\n  duration_ms: 1.75"],
    [" ✓ a.test.ts (2 tests) 5ms", " ✓ a.test.ts (2 tests) 112ms"],
    [
      "2\n   Start at  09:00:01\n   Duration  1.3s (tests 5ms)",
      "2\n   Start at  10:11:13\n   Duration  934ms (tests 7ms)",
    ],
    ["  ✓ adds 2 (3 ms)", "  ✓ adds 2"],
    ["2\nTime:        0.4 s", "2\nTime:        1.3 s, estimated 3 s"],
    ["  2 passing (5ms)", "  2 passing (1s)"],
    ["===== 2 passed in 0.13s =====", "==== 2 passed in 10.50s ====="],
    ["Ran 2 tests in 0.001s", "Ran 2 tests in 0.030s"],
    ["--- PASS: Test2 (0.00s)\nok  \tshop\t0.003s", "--- PASS: Test2 (0.01s)\nok  \tshop\t1.100s"],
    ["test result: ok. 2 passed; finished in 0.00s", "test result: ok. 2 passed; finished in 0.13s"],
    ["added 2 packages in 1s", "added 2 packages in 450ms"],
  ])("%j replays as %j, and the rest of it counts", async ([recorded, today]) => {
    expect(await outputsMatch(recorded, today)).toBe(true);
    expect(await outputsMatch(recorded, today.replace("2", "9"))).toBe(false);
    expect(await matches("durations", responses(said(recorded)), responses(said(today)))).toBe(false);
  });

  test.for([
    ["timeout: 30s", "timeout: 60s"],
    ["retry (500ms)", "retry (5ms)"],
    ["✔ waits 30ms (1ms)", "✔ waits 60ms (1ms)"],
    ["✔ adds (1ms)", "✖ adds (1ms)"],
    ["Expired in 5s", "Expired in 50s"],
  ])("%j differs from %j", async ([recorded, today]) => {
    expect(await outputsMatch(recorded, today)).toBe(false);
  });
});

const listing = (time) => `-rw-r--r-- 1 ann staff 36 ${time} sum.mjs`;
const THEN = { cwd: "/srv/a", home: "/home/ann", day: "2026-03-30", time: "Mar 30 09:00", id: "a1", n: 1 };
const NOW = { cwd: "/opt/bb", home: "/root", day: "2027-01-02", time: "Jan  2  2025", id: "b2", n: 25 };

/** What each agent sends, cut down to what varies. */
const AGENTS = {
  codex: ({ cwd, home, day, id, n }, prompt, output) =>
    responses(
      { type: "additional_tools", id: `at_${id}`, role: "developer", tools: [] },
      said(`<skills_instructions>\n- \`r0\` = \`${home}/${id}/skills/.system\``),
      said("You are `/root`, and may start `/root/task1`."),
      said(
        `<environment_context>\n<cwd>${cwd}</cwd>\n<current_date>${day}</current_date>\n<timezone>${id}</timezone>`,
      ),
      { ...said(prompt), internal_chat_message_metadata_passthrough: { turn_id: id, create_time: n } },
      printed(
        `Chunk ID: ${id}\nWall time: 0.${n} seconds\nProcess exited with code 0\nOriginal token count: ${n}\nOutput:\n${output}`,
      ),
      printed([
        { type: "input_text", text: `Script completed\nWall time 0.${n} seconds\nOutput:\n` },
        {
          type: "input_text",
          text: JSON.stringify({
            chunk_id: id,
            wall_time_seconds: n / 1e8,
            exit_code: 0,
            original_token_count: n,
            output,
          }),
        },
      ]),
    ),
  opencode: ({ cwd, home, day, id }, prompt, output) =>
    responses(
      said(
        `Be brief.\n<env>\n  Working directory: ${cwd}\n  Platform: linux\n  Today's date: ${day}\n</env>`,
      ),
      said(prompt),
      printed(`Full output saved to: ${home}/opencode/tool-output/tool_${id}\n\n${output}`),
    ),
  "claude-code": ({ cwd, home, day, id, n }, prompt, output) => ({
    method: "POST",
    path: "/v1/messages",
    body: {
      system: [
        {
          type: "text",
          text: `x-anthropic-billing-header: cc_version=2.1.358.${id}; cc_entrypoint=sdk-cli;`,
        },
        { type: "text", text: `You have a file-based memory at \`${home}/projects/-${id}/memory/\`.` },
        { type: "text", text: `You have a file-based memory system at \`${home}/older/${id}/memory/\`.` },
      ],
      messages: [
        said(`<system-reminder>\nGit user: ${id}\n\nStatus:\n(clean)`),
        said(prompt),
        {
          role: "system",
          content: `# Environment\nYou have been invoked in this:\n - Primary working directory: ${cwd}\n - OS Version: Linux 6.${n}\n\nToday's date is ${day}.`,
        },
        said([
          {
            type: "tool_result",
            tool_use_id: "toolu_1",
            content: `Full output saved to: ${home}/projects/${id}/tool-results/${id}.txt\n\n${output}`,
          },
        ]),
      ],
    },
  }),
};

describe.for(Object.entries(AGENTS))("%s", ([preset, request]) => {
  test("a task replays from another checkout, home and date", async () => {
    const task = (machine) =>
      request(
        machine,
        "Test it",
        `${machine.cwd}\n${machine.home}/.npm\n${listing(machine.time)}\n# duration_ms ${machine.n}`,
      );
    expect(await matches(preset, task(THEN), task(NOW))).toBe(true);
    expect(await matches("paths", task(THEN), task(NOW))).toBe(false);
  });

  test.for([
    ["2 passed", "1 passed"],
    ["Due 2026-03-30", "Due 2027-01-02"],
    ["Today's date is 2026-03-30.", "Today's date is 2027-01-02."],
    ["See <current_date>2026-03-30</current_date>", "See <current_date>2027-01-02</current_date>"],
    ["See <cwd>/srv/one</cwd>", "See <cwd>/srv/two</cwd>"],
    ["Chunk ID: a\nWall time: 1 seconds", "Chunk ID: a\nWall time: 9 seconds"],
    ["Original token count: 1", "Original token count: 2"],
    [
      "Warning: truncated output (original token count: 1)",
      "Warning: truncated output (original token count: 2)",
    ],
    [listing(THEN.time), listing(THEN.time).replace("36", "37")],
    [listing(THEN.time), listing(THEN.time).replace("rw-", "rwx")],
    [listing(THEN.time), listing(THEN.time).replace("ann", "bob")],
    ["Meeting on Mar 30 09:00 sharp", "Meeting on Mar 30 10:00 sharp"],
  ])("%j differs from %j, in an output and in a prompt", async ([was, is]) => {
    expect(await matches(preset, request(THEN, was, was), request(NOW, was, was))).toBe(true);
    expect(await matches(preset, request(THEN, "Go", was), request(NOW, "Go", is))).toBe(false);
    expect(await matches(preset, request(THEN, was, "ok"), request(NOW, is, "ok"))).toBe(false);
  });

  test("a command that prints the agent's own preamble has all of it counted", async () => {
    const preamble = (machine) => {
      const { input, messages } = request({ ...THEN, day: machine.day }, "", "").body;
      return (input ?? messages).map(({ content }) => content).find((text) => text?.includes?.(machine.day));
    };
    expect(
      await matches(preset, request(THEN, "Go", preamble(THEN)), request(THEN, "Go", preamble(NOW))),
    ).toBe(false);
  });
});

test("a command's exit code counts under codex", async () => {
  const task = AGENTS.codex(THEN, "Go", "ok");
  for (const [was, is] of [
    ["with code 0", "with code 1"],
    ['exit_code\\":0', 'exit_code\\":1'],
    ["Script completed", "Script failed"],
  ]) {
    const changed = JSON.parse(JSON.stringify(task).replace(was, is));
    expect((await identify(changed, ["codex"])).stem).not.toBe((await identify(task, ["codex"])).stem);
  }
});

test("a chained turn knows the checkout that an earlier turn announced", async () => {
  const secondTurn = async (machine) => {
    const { announced } = await identify(AGENTS.codex(machine, "Go", "ok"), ["codex"], ANN, {
      announced: new AnnouncedPaths(),
    });
    return (await identify(responses(printed(machine.cwd)), ["codex"], ANN, { announced })).stem;
  };
  expect(await secondTurn(THEN)).toBe(await secondTurn(NOW));
});
