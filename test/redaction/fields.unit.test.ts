// A JSON field that is named as a credential holds one, however readable its value is.
import { expect, test } from "vitest";
import { dialectOf } from "../../src/dialects/index.ts";
import { Secrets } from "../../src/redaction/secrets.ts";
import { asking, callTool, record } from "../support/cycle.ts";
import { interceptor, plainHost } from "../support/intercept.ts";
import { everythingIn, temporaryDir } from "../support/setting.ts";
import { sendJson } from "../support/upstream.ts";

const stored = (output) =>
  new Secrets({}, []).recording({ kind: "tool", toolName: "read", input: {}, output }, dialectOf).output;

const PASSWORDS = ["Welcome123", "hunter2", "correct-horse-battery", "sunshine", "dragon"];

test.each([
  ...PASSWORDS.map((value) => ["password", value]),
  ["temporaryPassword", "Welcome123"],
  ["password", "83920174"],
  ["api_key", "bakodemufitalorenusa"],
  ["client_secret", "Fabo7Kemi2Rudo"],
  ["accessToken", "tok_lomiRadu4sepoNaki"],
])("the field %s does not keep %s", (name, value) => {
  expect(stored({ users: [{ [name]: value }] })).toEqual({ users: [{ [name]: "[redacted]" }] });
  expect(stored(JSON.stringify({ [name]: value }))).toBe(JSON.stringify({ [name]: "[redacted]" }));
});

test.each([
  { properties: { password: { type: "string", format: "password" } } },
  { fields: [{ name: "password", type: "password", label: "Password" }] },
  { password: "string" },
  { password: "required|min:8" },
  { password: "must have 8 characters" },
  { password: ["too_short"] },
  { errors: { password: "mismatch" } },
  { labels: { password: "Passwort" } },
  { cookie: "^0.5.0", "generate-password": "1.7.10" },
  { secret: "tls-certificate" },
])("a schema, a form or a message stays: %j", (output) => {
  expect(stored(output)).toEqual(output);
});

test.each(PASSWORDS)("%s from a tool is hidden where the run sends it on, and replays", async (password) => {
  const app = async (started) => {
    const user = await callTool(started, "user", {}, () => ({ name: "ann", password }));
    await callTool(started, "login", user, () => "Welcome");
    // The app may also know the password by itself.
    await callTool(started, "verify", { password }, () => "Right");
    return asking(JSON.stringify(user))(started);
  };
  const { dir, replay } = await record(app, { script: () => "Done" });
  expect(everythingIn(dir)).not.toContain(password);
  expect(await replay(app, { mode: "strict" })).toBe("Done");
});

test.each(["Welcome123", "sunshine"])("%s in a REST reply is not stored", async (password) => {
  const [dir, host] = [temporaryDir(), await plainHost(({ response }) => sendJson(response, { password }))];
  const started = await interceptor({ dir, mode: "auto", intercept: ["127.0.0.1"] });
  expect(await (await started.fetch(`${host.origin}/users/7`)).json()).toEqual({ password });
  await started.close();
  expect(everythingIn(dir)).toContain("[redacted]");
  expect(everythingIn(dir)).not.toContain(password);
});

test("a password that is a plain word stays in the text around it", async () => {
  const app = async (started) => {
    await callTool(started, "user", {}, () => ({ password: "sunshine" }));
    return asking("Will there be sunshine?")(started);
  };
  const { replay } = await record(app, { script: () => "Yes, sunshine all day" });
  expect(await replay()).toBe("Yes, sunshine all day");
});
