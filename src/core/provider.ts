import type { IncomingHttpHeaders } from "node:http";
import type { Dialect, Route } from "./dialect.js";

export type Environment = Record<string, string | undefined>;

/** An API that needs no set-up: how its clients find it, and how they say who they are. */
export interface Provider {
  /** Its name as an upstream. */
  readonly name: string;
  /** Without one it speaks OpenAI's. */
  readonly dialect?: Dialect;

  /** Where its SDKs look for their base URL. */
  readonly urlVariable: string;
  /** Without one each customer has an address of their own, and the provider is left alone until that is given. */
  readonly defaultUrl?: string;
  readonly hosts: RegExp;
  /** The start of a path that stands where OpenAI has `/v1`. It may match nothing, for clients that leave `/v1` out. */
  readonly prefix: RegExp;
  /** The end of a base URL's path that is the API's own, and no part of a gateway's address. */
  readonly apiPath: RegExp;

  /** Where its SDKs look for a key, strongest first. */
  readonly keyVariables: readonly string[];
  /** The variables that get a placeholder in `strict`. */
  placeholders(env: Environment): string[];
  /** For `compare`, which has no client's headers to pass on. */
  headersFor(key: string, route: Route): Record<string, string>;
  /** For `compare`, where the prefix chooses the model. */
  prefixFor?(prefix: string, model: string): string;

  /** The provider's own path for a request that its SDK sent to the default upstream. Nothing for any other request. */
  misroutedTarget?(target: string, headers: IncomingHttpHeaders): string | undefined;
  /** Runs first in each Node process of the app, to keep its SDK from straying. It travels as text, so it must stand alone. */
  readonly preload?: () => void;
}
