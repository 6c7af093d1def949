// A text only suggests a credential. Code and prose must stay as they are, and a real secret must go in whatever form it is named.
import { expect, test } from "vitest";
import { recordingCommand } from "../../src/cli/recording-command.ts";
import { dialectOf } from "../../src/dialects/index.ts";
import { environmentSecrets } from "../../src/redaction/environment-secrets.ts";
import { Secrets } from "../../src/redaction/secrets.ts";
import { asking, callTool, record } from "../support/cycle.ts";
import { everythingIn } from "../support/setting.ts";

/** What `rekey` would leave of a tool's result, which is also what a new recording holds. */
const stored = (output) =>
  new Secrets({}, []).recording({ kind: "tool", toolName: "read", input: {}, output }, dialectOf).output;

test.each([
  "function derive(password: Uint8Array, salt: Uint8Array) {",
  "secret: Base64UrlString",
  "password: hashedPassword2,",
  "password: e2eUser1Password",
  "password: Bytes32!",
  "'password' => 'required|min:8|confirmed',",
  "The password is SHA-256 hashed.",
  "Password: PBKDF2-SHA256",
  "The password is 1Password-managed",
  "password=e.pw1||t.pw2||n.x3",
  "Password reset for user u8fK2mQ9x, in commit a3f9c2e81b",
  "API key id: x7Kq2mZp9Lw4Rt8Vb3Nc",
  "Next page token: x7Kq2mZp9Lw4Rt8Vb3Nc",
  "'ASAuthorization', 'ASAuthorizationAppleIDButton'",
  "password: PBKDF2WithHmacSHA256",
  "PWD=/tmp/x7Kq2mZp9",
  { password: "varchar(255)" },
  { password: "#password-input" },
  { password: "^[a-zA-Z0-9]{8,}[a-zA-Z0-9]$" },
  { last_password: "2024-03-01T10:00:00Z" },
  { errors: { password: "too_short_min_8" } },
])("code and prose are not taken for a password: %j", (output) => {
  expect(stored(output)).toEqual(output);
});

const X = "Zq81mmTr4kd0Xk29fjQp1zz7";

test.each([
  `API key: ${X}`,
  `**API key**: \`${X}\``,
  `Your API key is ${X}`,
  `Your temporary password is: ${X}`,
  `Your new password is **${X}**.`,
  `The password for ann is ${X}`,
  `| password | ${X} |`,
  `const apiKey: string = "${X}";`,
  `password: str = "${X}"`,
  `define('DB_PASSWORD', '${X}');`,
  `ENV API_TOKEN ${X}`,
  `- name: DB_PASSWORD\n  value: ${X}`,
  `cli --api-key ${X}`,
  `cli --token=${X}`,
  `curl -u ann:${X} localhost`,
  `https://${X}@git.test/a.git`,
  `Server=a;Uid=b;Pwd=${X};`,
  `CREATE USER a IDENTIFIED BY '${X}';`,
  { password_confirmation: X },
  { password: { value: X } },
  { cookies: [{ name: "sessionid", value: X }] },
  { headers: [["Authorization", `Bearer ${X}`]] },
  { selector: "#password", text: X },
  { Name: "/prod/db/password", Value: X },
  { args: ["login", "--password", X] },
  { auth: ["ann", X] },
])("a named credential is hidden, and nothing around it: %j", (output) => {
  expect(JSON.stringify(stored(output))).toBe(JSON.stringify(output).replace(X, "[redacted]"));
});

test.each([
  ["password: Tr0ub(4)dor&3x", "password: [redacted]"],
  ["DB_PASSWORD=$k9Lm2pQw7z", "DB_PASSWORD=[redacted]"],
  ["postgres://app:p@ss8Wq1zz@db/x", "postgres://app:[redacted]@db/x"],
  ["api_key=q7XihnjEeomAAugHc2qoliHY", "api_key=[redacted]"],
  ["password: Winter2025!", "password: [redacted]"],
])("a secret with signs or syllables in it is hidden whole: %s", (text, hidden) => {
  expect(stored(text)).toBe(hidden);
});

test.each([
  ["MYSQL_DSN", `app:${X}@tcp(db:3306)/shop`],
  ["BASIC_AUTH", `ann:${X}`],
  ["SSHPASS", X],
  ["OTEL_EXPORTER_OTLP_HEADERS", `x-api-key=${X}`],
])("the password in %s is known alone", (name, value) => {
  expect(environmentSecrets({ [name]: value })).toContain(X);
});

const inSession = (started, session) => {
  const url = started.url.replace(/\/v1$/, `/s/${session}/v1`);
  return { url, openai: started.openai.withOptions({ baseURL: url }) };
};

test.each([
  ["Uint8Array", {}, "derive(password: Uint8Array)"],
  ["Password1!", { password: "Password1!" }, "Welcome"],
])("%s in one test's tool does not change what another test replays", async (word, input, output) => {
  const app = async (started) => {
    await callTool(inSession(started, "a"), "tool", input, () => output);
    return asking("What now?")(inSession(started, "b"));
  };
  const { replay } = await record(app, { script: () => `Use ${word} here` });
  expect(await replay()).toBe(`Use ${word} here`);
});

test("a password in the model's own text is hidden, and its examples stay", async () => {
  const reply = (one, two) =>
    `password: ${one} and postgres://app:${two}@db/x. A weak password is Summer2024!`;
  const { dir, replay } = await record(asking("Make one"), {
    script: () => reply("Xk29fjQp1zz7", "Lm81mmTr4kd0"),
  });
  expect(everythingIn(dir)).not.toMatch(/Xk29fj|Lm81mm/);
  expect(await replay()).toBe(reply("[redacted]", "[redacted:2]"));
});

test.each([
  [["--password", "hunter22"], "hunter22"],
  [[`--api-key=${X}`], X],
  [["-c", `login --password ${X}`], X],
])("the hint to record a miss does not repeat the secret in %j", (words, secret) => {
  const hint = recordingCommand({}, { mode: "strict" }, ["app", ...words, "--max-tokens", "100000"]);
  expect(hint).not.toContain(secret);
  expect(hint).toMatch(/\[redacted\].* --max-tokens 100000$/);
});
