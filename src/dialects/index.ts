import type { Links, Route } from "../core/dialect.js";
import type { Exchange } from "../core/exchange.js";
import type { Recording } from "../core/recording.js";
import type { TurnReading } from "../core/turn.js";
import { Catalog } from "../store/catalog.js";
import { FolderStore } from "../store/folder-store.js";
import { chat } from "./chat/index.js";
import { generic, toolData } from "./generic/index.js";
import { openai } from "./openai/index.js";
import { responses } from "./responses/index.js";
import type { ListedDialect } from "./server-state.js";
/** The first that claims a route gets it. A new protocol is one folder, and one line here. */
export const DIALECTS: readonly ListedDialect[] = [responses, chat, openai, toolData, generic];

export const dialectOf = (route: Route): ListedDialect =>
  DIALECTS.find((dialect) => dialect.claims(route)) ?? generic;

export const readTurn = (exchange: Exchange): TurnReading => dialectOf(exchange.request).readTurn(exchange);

export function linksOf(recording: Recording | undefined): Links {
  const links = recording?.kind === "http" && dialectOf(recording.request).links?.(recording);
  return links || { ids: [], buildsOn: [] };
}

export const openCatalog = (dir: string): Catalog => new Catalog(new FolderStore(dir), linksOf);
