import type { IncomingHttpHeaders } from "node:http";
import type { Dialect, Route } from "./dialect.js";

export type Environment = Record<string, string | undefined>;

/** An API that needs no set-up: how its clients find it, and how they say who they are. */
export interface Provider {
  /** The provider's name as an upstream. */
  readonly name: string;
  /** A provider without a dialect speaks OpenAI's protocol. */
  readonly dialect?: Dialect;

  /** Where its SDKs look for their base URL. */
  readonly urlVariable: string;
  /**
   * This is absent when each customer has their own address. The provider is then left alone until the user gives
   * one.
   */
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
  /** Builds the headers that carry a key. `compare` needs them, since it has no client's headers to pass on. */
  headersFor(key: string, route: Route): Record<string, string>;
  /** Returns the prefix for another model, which `compare` needs where the path chooses the model. */
  prefixFor?(prefix: string, model: string): string;

  /**
   * Returns the provider's own path for a request that its SDK sent to the default upstream, and nothing for other
   * requests.
   */
  misroutedTarget?(target: string, headers: IncomingHttpHeaders): string | undefined;
  /**
   * This function runs first in each Node process of the app, and keeps the SDK from misrouting its requests. It is
   * passed as source text, so it cannot use anything outside itself.
   */
  readonly preload?: () => void;
}
