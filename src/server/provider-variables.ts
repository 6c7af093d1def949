// What providers give an app beside base URLs and keys: files, and a place to sign in.

import { type ProxyLink, placeholderOf } from "../config/app-environment.js";
import { wantsStandIns } from "../config/missing-keys.js";
import type { Settings } from "../config/settings.js";
import { isListed } from "../core/http/hosts.js";
import type { App as StartingApp } from "../core/provider.js";
import type { ScratchFolder } from "../core/system/scratch-folder.js";
import { providerNamed } from "../dialects/index.js";
import type { Store } from "../store/store.js";

export const TOKEN_ROUTE = "/_respool/token";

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
