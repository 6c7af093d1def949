// Works out where a client would have sent its call, and signs the call for that address with the client's own key.

import type { IncomingHttpHeaders } from "node:http";
import { Sha256 } from "@smithy/core/checksum";
import { loadSharedConfigFiles } from "@smithy/core/config";
import { SignatureV4 } from "@smithy/signature-v4";
import { messageOf, RespoolError } from "../../core/errors.js";
import type { Environment, OutgoingCall } from "../../core/provider.js";
import { sharedFiles } from "./machine.js";
import { clientsRegion, isRegion, regionalHost, SIGNATURE } from "./regions.js";

type Settings = Record<string, string | undefined>;
type Credentials = { accessKeyId: string; secretAccessKey: string; sessionToken?: string };

const refusal = (code: string, cause: string): RespoolError =>
  new RespoolError(code, `Nothing was sent: ${cause}.`);

const NO_REGION = "this call to Bedrock names no region. Set AWS_REGION";
const REGION_UNTOLD =
  "this client did not tell respool its region for Bedrock, and a token names none. " +
  "Set AWS_ENDPOINT_URL_BEDROCK_RUNTIME to https://bedrock-runtime.<region>.amazonaws.com where respool starts";

/** What the variables and the shared files say of the app's profile, and the keys of all profiles. */
async function readSettings(env: Environment) {
  const { configFile, credentialsFile } = await loadSharedConfigFiles({
    ...sharedFiles(env),
    ignoreCache: true,
  });
  const name = env.AWS_PROFILE || "default";
  const profile: Settings = { ...configFile[name], ...credentialsFile[name] };
  const ofService = configFile[`services.${profile.services}`]?.["bedrock_runtime.endpoint_url"];
  const profiles: Settings[] = [...Object.values(credentialsFile), ...Object.values(configFile)];
  return {
    region: env.AWS_REGION || env.AWS_DEFAULT_REGION || profile.region,
    endpoint: env.AWS_ENDPOINT_URL || ofService || profile.endpoint_url,
    secretKeys: [env.AWS_SECRET_ACCESS_KEY, ...profiles.map((each) => each.aws_secret_access_key)],
  };
}

function regionalUrl({ pathname, search }: URL, region: string, endpoint: string | undefined): URL {
  const base = endpoint ?? `https://${regionalHost(region)}`;
  if (/^https?:/.test(base) && URL.canParse(base))
    return new URL(base.replace(/\/+$/, "") + pathname + search);
  throw refusal(
    "unknown_upstream",
    "AWS_ENDPOINT_URL or the profile's endpoint_url is no http(s) URL. Mend it",
  );
}

interface Signing {
  credentials: Credentials;
  region: string;
  service: string;
  signingDate?: Date;
}

/** Signs all of `headers`, and returns them with the signature. */
async function signed(
  { method, body }: OutgoingCall,
  target: string,
  headers: Record<string, string>,
  { signingDate, ...signing }: Signing,
): Promise<Record<string, string>> {
  const [path = "", search] = target.split(/\?(.*)/s);
  const parameters = new URLSearchParams(search);
  const query = Object.fromEntries([...parameters.keys()].map((name) => [name, parameters.getAll(name)]));
  const signer = new SignatureV4({ ...signing, sha256: Sha256, applyChecksum: false });
  const request = { method, protocol: "", hostname: "", path, query, headers, body };
  return (await signer.sign(request, { signingDate, signableHeaders: new Set(Object.keys(headers)) }))
    .headers;
}

let findCredentials: (() => Promise<Credentials>) | undefined;

/** Signs in as any AWS program on this machine would. The SDK keeps the credentials until they expire. */
async function ownCredentials(): Promise<Credentials> {
  findCredentials ??= (await import("@aws-sdk/credential-provider-node")).defaultProvider();
  return findCredentials().catch((error: unknown) => {
    throw refusal(
      "no_key",
      `there are no AWS credentials (${messageOf(error)}). Sign in, or set AWS_BEARER_TOKEN_BEDROCK`,
    );
  });
}

/** Lists the secret keys that a client may have signed with. The last is that of a role, and may have to be fetched. */
async function* secretKeysFor(
  headers: IncomingHttpHeaders,
  atHand: (string | undefined)[],
): AsyncGenerator<string> {
  const told = headers["x-respool-secret-access-key"]?.toString();
  yield* [told, ...atHand].flatMap((key) => key || []);
  yield* await ownCredentials().then(
    ({ secretAccessKey }) => [secretAccessKey],
    () => [],
  );
}

/** Finds the secret key that made the client's signature. No other may sign its call, whatever this machine has. */
async function clientsCredentials(
  call: OutgoingCall,
  { target, headers }: NonNullable<OutgoingCall["received"]>,
  secretKeys: (string | undefined)[],
): Promise<Credentials> {
  const [, accessKeyId = "", region = "", service = "", names = "", signature] =
    SIGNATURE.exec(headers.authorization ?? "") ?? [];
  const covered = names.split(";").map((name) => [name, `${headers[name === ":authority" ? "host" : name]}`]);
  const time = `${headers["x-amz-date"]}`.replace(/^(....)(..)(..)T(..)(..)(..)Z$/, "$1-$2-$3T$4:$5:$6Z");
  for await (const secretAccessKey of Date.parse(time) ? secretKeysFor(headers, secretKeys) : []) {
    const credentials = { accessKeyId, secretAccessKey };
    const signing = { credentials, region, service, signingDate: new Date(time) };
    const { authorization } = await signed(call, target, Object.fromEntries(covered), signing);
    if (authorization?.endsWith(`=${signature}`)) return credentials;
  }
  throw refusal(
    "no_key",
    "respool must sign this call again for Bedrock's address, and does not have the secret key that the client signed it with. " +
      "Give the app and respool the same AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or set AWS_BEARER_TOKEN_BEDROCK",
  );
}

export async function prepareCall(call: OutgoingCall): Promise<Pick<OutgoingCall, "url" | "headers">> {
  const { received, headers } = call;
  const settings = await readSettings(call.env);
  const [signature, , , service = "bedrock"] = SIGNATURE.exec(`${headers.authorization}`) ?? [];
  const needsSignature = received ? signature !== undefined : !headers.authorization;
  // A client may have another region in its code than the machine has, so the machine's is only for respool's own calls.
  const region = (received ? clientsRegion(received.headers) : settings.region) ?? "";
  const needsRegion = needsSignature || !(call.isChosen || settings.endpoint);
  if (needsRegion && !isRegion(region))
    throw refusal("unknown_upstream", received && !region ? REGION_UNTOLD : NO_REGION);
  const url = call.isChosen ? call.url : regionalUrl(call.url, region, settings.endpoint);
  if (!needsSignature) return { url, headers };

  const credentials = received
    ? await clientsCredentials(call, received, settings.secretKeys)
    : await ownCredentials();
  // AWS asks for these to be signed. The client's session token is among them.
  const covered = Object.entries(headers).flatMap(([name, value]) =>
    /^(content-type$|x-amz-|x-amzn-bedrock-)/.test(name) ? [[name, `${value}`]] : [],
  );
  const toSign = { ...Object.fromEntries(covered), host: url.host };
  const signing = { credentials, region, service };
  return {
    url,
    headers: { ...headers, ...(await signed(call, url.pathname + url.search, toSign, signing)) },
  };
}
