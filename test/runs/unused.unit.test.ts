import { expect, test } from "vitest";
import { everythingIn, proxy, temporaryDir, upstream } from "../support/setting.ts";

async function recorded(session) {
  const dir = temporaryDir();
  const started = await proxy({ dir, session, upstream: (await upstream()).url });
  for (const input of ["one", "two"]) await started.post({ input });
  await started.close();
  return dir;
}

test.for(["shop", "default"])(
  "with failOnUnused, a run of session %s fails and names what it left unused",
  async (session) => {
    const dir = await recorded(session);
    const before = everythingIn(dir);
    const problemsOf = async (inputs, outcome) => {
      const started = await proxy({ dir, session, failOnUnused: true });
      for (const input of inputs) await started.post({ input });
      return (await started.close(outcome)).problems;
    };
    expect(await problemsOf(["one", "two"])).toEqual([]);
    expect(await problemsOf(["one"])).toMatchObject([
      { code: "unused", message: expect.stringMatching(/^1 recording.*\n.*two\./) },
    ]);
    expect(await problemsOf([])).toMatchObject([{ message: expect.stringMatching(/^2 recordings/) }]);
    expect(await problemsOf(["one"], { passed: false })).toEqual([]);
    expect(everythingIn(dir)).toBe(before);
  },
);

test("the runs route takes failOnUnused, which spares a pool and a partial run", async () => {
  const { url } = await proxy({ dir: await recorded("shop") });
  const control = async (route, body) =>
    (
      await fetch(url.replace("/v1", `/_respool/${route}`), { method: "POST", body: JSON.stringify(body) })
    ).json();
  const problemsOf = async (options, ending) => {
    const { id } = await control("runs", { session: "shop", failOnUnused: true, ...options });
    return (await control(`runs/${id}/finish`, { passed: true, ...ending })).problems;
  };
  expect(await problemsOf()).toMatchObject([{ code: "unused" }]);
  expect(await problemsOf({ pool: true })).toEqual([]);
  expect(await problemsOf({}, { partial: true })).toEqual([]);
});
