// What an app gets in the place of AWS's credentials, which its other AWS clients may read too.
import { join } from "node:path";
import { expect, test } from "vitest";
import { standInsFor } from "../../../src/dialects/bedrock/machine.ts";
import { temporaryDir, writeFiles } from "../../support/setting.ts";

const TOKEN = { AWS_BEARER_TOKEN_BEDROCK: "placeholder" };
const REGION = { AWS_CONFIG_FILE: "[default]\nregion = aws-global\n" };
const NO_METADATA = { AWS_EC2_METADATA_DISABLED: "true" };
const SIGNED_IN = "[profile dev]\nsso_session = work\nregion = eu-west-1";

test.for([
  ["offline with nothing, both SDKs can start", {}, { ...TOKEN, ...REGION, ...NO_METADATA }],
  ["a project without Bedrock gets nothing", { use: undefined }, {}],
  ["one that may use AWS for other things gets only what Bedrock reads", { use: "possible" }, TOKEN],
  [
    "a region and keys that the app has stay",
    { env: { AWS_ACCESS_KEY_ID: "id", AWS_DEFAULT_REGION: "eu-west-1" } },
    NO_METADATA,
  ],
  [
    "offline, a profile that would have to sign in is not used",
    { config: SIGNED_IN },
    { ...TOKEN, ...NO_METADATA },
  ],
  [
    "a config file without a region stays in force",
    { config: "[profile dev]\nsso_session = work", env: { AWS_PROFILE: "dev", AWS_REGION: "eu-west-1" } },
    { ...TOKEN, ...NO_METADATA, AWS_SHARED_CREDENTIALS_FILE: "[dev]\nregion = eu-west-1\n" },
  ],
  ["a metadata service under passThrough stays on", { mayReach: () => true }, { ...TOKEN, ...REGION }],
  ["an app that may go live keeps its profile", { standIns: "missing", config: SIGNED_IN }, {}],
  [
    "and its container's role",
    { standIns: "missing", env: { AWS_CONTAINER_CREDENTIALS_RELATIVE_URI: "/role" } },
    {},
  ],
])("%s", ([, { env, config = "", ...app }, expected]) => {
  const home = temporaryDir();
  writeFiles(home, { [join(".aws", "config")]: config });
  const usual = {
    use: "known",
    standIns: "all",
    mayReach: () => false,
    placeholderOf: () => "placeholder",
    writeFile: (_name, text) => text,
  };
  expect(standInsFor({ ...usual, ...app, env: { HOME: home, ...env } })).toEqual(expected);
});
