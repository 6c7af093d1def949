// This is apart from the other variables because wrapped tools need it, and must not load the settings' schema.

import type { Environment } from "../core/provider.js";

export const isCi = ({ CI }: Environment): boolean => Boolean(CI) && !/^(false|0)$/i.test(CI ?? "");
