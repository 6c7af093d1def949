import { join } from "node:path";
import { expect, test } from "vitest";
import { Store } from "../../src/store/store.ts";
import { PYTHON, pytestProject, runPytest } from "../python/support.ts";
import { respool } from "../support/cli.ts";
import { upstream, writeFiles } from "../support/setting.ts";
import { runVitest, SEVERAL_RUNS_MS, vitestProject } from "../support/vitest-project.ts";

const vitestFile = (title, meta = {}) => ({
  "a.test.ts": `
    import OpenAI from "openai";
    import { test } from "vitest";
    test(${JSON.stringify(title)}, { meta: { respool: ${JSON.stringify(meta)} } }, async () => {
      const { id } = await new OpenAI().responses.create({ model: "m", input: "One?" });
      await new OpenAI().responses.create({ model: "m", input: "Two?", previous_response_id: id });
    });`,
});

const sessionsOf = (cwd) => new Store(join(cwd, "recordings")).sessions().map(({ name }) => name);

test("one Vitest test forks, and its fork outlasts a rename and a prune", {
  timeout: SEVERAL_RUNS_MS,
}, async () => {
  const [cwd, live] = [vitestProject(vitestFile("late order")), await upstream()];
  await runVitest(cwd, { upstream: live });
  writeFiles(cwd, vitestFile("late order", { liveFrom: 2 }));
  const forked = await runVitest(cwd, { upstream: live });
  expect(forked.output).toMatch(/went live from message 2.*Answer 2.*Answer 3/s);

  writeFiles(cwd, vitestFile("a late order"));
  expect((await runVitest(cwd, { upstream: live })).output).toContain("2 replayed, 0 recorded");
  await respool(["prune"], { cwd });
  expect(sessionsOf(cwd)).toEqual(["a.test.ts/a late order", "a.test.ts/late order.fork-1"]);
  expect((await respool(["check"], { cwd })).code).toBe(0);
});

test.skipIf(!PYTHON)("a pytest marker forks its test", { timeout: SEVERAL_RUNS_MS }, async () => {
  const file = (marker) => ({
    "test_a.py": `import pytest
from openai import OpenAI

${marker}
def test_order():
    first = OpenAI().responses.create(model="m", input="One?")
    OpenAI().responses.create(model="m", input="Two?", previous_response_id=first.id)
`,
  });
  const [cwd, live] = [pytestProject(file("")), await upstream()];
  await runPytest(cwd, { upstream: live });
  writeFiles(cwd, file("@pytest.mark.respool(live_from=2)"));
  const { stderr, code } = await runPytest(cwd, { upstream: live });
  expect(stderr).toMatch(/went live from message 2.*Answer 2.*Answer 3/s);
  expect(code).toBe(0);
  expect(sessionsOf(cwd)).toEqual(["test_a.py/test_order", "test_a.py/test_order.fork-1"]);
});
