// What providers give an app beside base URLs and keys: files, and a place to sign in.

import { type ProxyLink, placeholderOf } from "../config/app-environment.js";
import { wantsStandIns } from "../config/missing-keys.js";
import type { Settings } from "../config/settings.js";
import { isListed } from "../core/http/hosts.js";
import type { App as StartingApp } from "../core/provider.js";
import type { ScratchFolder } from "../core/system/scratch-folder.js";
import { providerNamed } from "../dialects/index.js";
import type { Store } from "../store/store.js";
import type { App } from "./app.js";
import { sendJson } from "./control-routes.js";

const TOKEN_ROUTE = "/_respool/token";

/** The token is a placeholder, so a live call that carries it fails with the name of the variable to set. */
export function mountTokenRoute(app: App): void {
  app.post(`${TOKEN_ROUTE}/:variable`, (context) => {
    const token = placeholderOf(context.req.param("variable"));
    return sendJson(context, { access_token: token, token_type: "Bearer", expires_in: 3600 });
  });
}

/** `root` is the proxy's URL without `/v1`. */
export const providerVariables =
  (settings: Settings, store: Store, root: string, files: ScratchFolder): ProxyLink["providerVariables"] =>
  (isOffline, env) => {
    const { providers, dotenvVariables = [], passThrough = [], intercept = [] } = settings;
    const variables = providers.map(({ name, use }) => {
      const standInsWhenLive = (): StartingApp["standIns"] =>
        use && wantsStandIns(settings, store) ? "missing" : "none";
      return providerNamed(name)?.appVariables?.({
        env: { ...Object.fromEntries(dotenvVariables), ...env },
        use,
        standIns: isOffline ? "all" : standInsWhenLive(),
        mayReach: (url) => isListed([...passThrough, ...intercept], new URL(url)),
        placeholderOf,
        tokenUrl: (variable) => `${root}${TOKEN_ROUTE}/${variable}`,
        writeFile: files.write,
      });
    });
    return Object.assign({}, ...variables);
  };
