// Finds out which AWS credentials and settings an app has on this machine, and gives it stand-ins for the missing ones.
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { orNothing } from "../../core/errors.js";
import type { App, Environment } from "../../core/provider.js";

export const TOKEN = "AWS_BEARER_TOKEN_BEDROCK";
const METADATA_SERVICE = "http://169.254.169.254";

const textAt = (path: string): string => orNothing(() => readFileSync(path, "utf8")) ?? "";

export function sharedFiles(env: Environment): { filepath: string; configFilepath: string } {
  const folder = join(env.HOME || homedir(), ".aws");
  return {
    filepath: env.AWS_SHARED_CREDENTIALS_FILE || join(folder, "credentials"),
    configFilepath: env.AWS_CONFIG_FILE || join(folder, "config"),
  };
}

/** Every profile counts, since the app may name any of them in its code. */
const isInProfiles = (setting: RegExp, env: Environment): boolean =>
  Object.values(sharedFiles(env)).some((path) => setting.test(textAt(path)));

const CREDENTIAL_VARIABLES = [
  "AWS_ACCESS_KEY_ID",
  "AWS_WEB_IDENTITY_TOKEN_FILE",
  "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
  "AWS_CONTAINER_CREDENTIALS_FULL_URI",
];

/** An instance has a role, and its firmware tells that it is one without a call to the metadata service. */
const mayHaveInstanceRole = (env: Environment): boolean =>
  env.AWS_EC2_METADATA_DISABLED !== "true" && textAt("/sys/class/dmi/id/sys_vendor").startsWith("Amazon EC2");

const hasCredentials = (env: Environment): boolean =>
  CREDENTIAL_VARIABLES.some((name) => env[name]) ||
  isInProfiles(/^\s*(aws_access_key_id|sso_\w+|role_arn|credential_process|login_session)\s*=/m, env) ||
  mayHaveInstanceRole(env);

/**
 * boto3 makes no client without a region. It gets one from a shared file that the machine lacks, since an app may prefer
 * a variable to the region in its code. `aws-global` is where S3 and STS go without a region, and Bedrock has no host there.
 */
function standInRegion({ env, writeFile }: App): Record<string, string> {
  if (env.AWS_DEFAULT_REGION || isInProfiles(/^\s*region\s*=/m, env)) return {};
  const { filepath, configFilepath } = sharedFiles(env);
  const profile = env.AWS_PROFILE || "default";
  const fileWith = (section: string): string =>
    writeFile("aws-region", `[${section}]\nregion = ${env.AWS_REGION || "aws-global"}\n`);
  if (!textAt(configFilepath))
    return { AWS_CONFIG_FILE: fileWith(profile === "default" ? profile : `profile ${profile}`) };
  return textAt(filepath) ? {} : { AWS_SHARED_CREDENTIALS_FILE: fileWith(profile) };
}

/** boto3 asks the metadata service for credentials even when it has a token. */
function boto3StandIns(app: App): Record<string, string> {
  const { env, mayReach } = app;
  return {
    ...standInRegion(app),
    ...(!env.AWS_EC2_METADATA_DISABLED &&
      !mayReach(METADATA_SERVICE) && { AWS_EC2_METADATA_DISABLED: "true" }),
  };
}

/** The placeholder is a token and no access key, since of an app's AWS clients only Bedrock's read that. */
export function standInsFor(app: App): Record<string, string> {
  const { env, use, standIns } = app;
  const isWanted =
    standIns === "all"
      ? use
      : standIns === "missing" && use === "known" && !env[TOKEN] && !hasCredentials(env);
  if (!isWanted) return {};
  return {
    // Keys in the environment sign a call offline. Those of a profile may have to be fetched first.
    ...((!env.AWS_ACCESS_KEY_ID || env.AWS_PROFILE) && { [TOKEN]: app.placeholderOf(TOKEN) }),
    // These reach all AWS clients, so a package that may be there for S3 alone is not reason enough.
    ...(use === "known" && boto3StandIns(app)),
  };
}
