/** For interactions, the JavaScript client joins the version and the project into one step, with its slashes escaped. */
const PROJECT = /(?:\/|%2F)projects(?:\/|%2F)[^/]+?(?:\/|%2F)locations(?:\/|%2F)([^/?]+)/;

export const namesProject = (path: string): boolean => PROJECT.test(path);

/** Removes the project and the location from a name, as express mode does. The same model answers in every project and region. */
export const withoutProject = (name: string): string => name.replace(PROJECT, "");

/** The host that Google's SDKs choose for a path's location. There is none for the global one, or in express mode. */
export function regionalHost(path: string): string | undefined {
  const location = PROJECT.exec(path)?.[1] ?? "global";
  // The location becomes a part of the host's name, so it must not be able to name another host.
  if (location === "global" || !/^[a-z\d-]+$/.test(location)) return undefined;
  return /^(us|eu)$/.test(location)
    ? `aiplatform.${location}.rep.googleapis.com`
    : `${location}-aiplatform.googleapis.com`;
}

/** Splits the path of a call to Claude. A token count has `count-tokens` in the place of the model. */
export function claudeRoute(path: string): { model: string; start: string } | undefined {
  const [, start, model] =
    /^(.*\/publishers\/anthropic\/models\/)([^/:]+):(?:streamR|r)awPredict(?:\?|$)/.exec(path) ?? [];
  return start && model ? { start, model: model.replaceAll("%40", "@") } : undefined;
}
