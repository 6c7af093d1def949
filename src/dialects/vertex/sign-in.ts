// Google's clients fetch an OAuth token before their first call. With no file of credentials they ask a metadata service,
// and with a real one they ask Google, which an offline app cannot reach. So a replay gets a file that leads to the proxy.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { type App, type Environment, MADE_UP } from "../../core/provider.js";

export const CREDENTIALS = "GOOGLE_APPLICATION_CREDENTIALS";
const PROJECT = `${MADE_UP}-project`;
/** An app may prefer the variable to a region in its code, so a real region here could misdirect a live call. */
const REGION = `${MADE_UP}-region`;

/** Where real credentials get their token. */
const TOKEN_SERVICES = [
  "https://oauth2.googleapis.com",
  "https://sts.googleapis.com",
  "http://169.254.169.254",
];

/** The clients do not start without these, and a machine with no credentials seldom has them. No key depends on them. */
const WHEREABOUTS: Record<string, string> = {
  GOOGLE_CLOUD_PROJECT: PROJECT,
  ANTHROPIC_VERTEX_PROJECT_ID: PROJECT,
  GOOGLE_VERTEX_PROJECT: PROJECT,
  CLOUD_ML_REGION: REGION,
  GOOGLE_VERTEX_LOCATION: REGION,
};

/** The file that `gcloud auth application-default login` writes. */
function gcloudFile({ CLOUDSDK_CONFIG, APPDATA, HOME }: Environment): string {
  const folder = CLOUDSDK_CONFIG ?? join(APPDATA ?? join(HOME ?? homedir(), ".config"), "gcloud");
  return join(folder, "application_default_credentials.json");
}

function wantsStandIn({ env, use, standIns, mayReach }: App): boolean {
  if (!use || standIns === "none" || TOKEN_SERVICES.some(mayReach)) return false;
  const hasOwn = Boolean(env[CREDENTIALS]) || existsSync(gcloudFile(env));
  // Where the client may be there for Gemini alone, the app's own file stays for whatever else needs it.
  if (standIns === "all") return use === "known" || !hasOwn;
  // Express mode has a key in their place, and Cloud Run gives out tokens without any file.
  return use === "known" && !hasOwn && !env.GOOGLE_API_KEY && !env.K_SERVICE;
}

export function standInCredentials(app: App): Record<string, string> {
  if (!wantsStandIn(app)) return {};
  // This is the one kind of file whose token endpoint every client heeds, and that holds no private key.
  const credentials = {
    type: "external_account_authorized_user",
    project_id: PROJECT,
    client_id: "respool",
    client_secret: "placeholder",
    refresh_token: "placeholder",
    token_url: app.tokenUrl(CREDENTIALS),
  };
  // A project would turn a client away from express mode.
  const needsProject = app.use === "known" && !app.env.GOOGLE_API_KEY;
  const missing = Object.entries(WHEREABOUTS).filter(([name]) => needsProject && !app.env[name]);
  return {
    [CREDENTIALS]: app.writeFile("google-credentials.json", JSON.stringify(credentials)),
    ...Object.fromEntries(missing),
  };
}
