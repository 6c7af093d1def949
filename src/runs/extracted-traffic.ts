import { asString, type Json, type JsonObject } from "../core/json/values.js";
import type { ToolRecording } from "../core/recording.js";
import { INFERRED_PREFIX } from "../matching/slug.js";
import { type PersonalData, personalDataOf } from "../redaction/personal-data/index.js";
import type { Catalog } from "../store/catalog/catalog.js";
import type { SessionStore } from "../store/store.js";

/** What a session's model calls show of the tools behind them. */
export interface ToolsInTraffic {
  /** The functions that the model was offered, each as it was first defined. */
  offered: JsonObject[];
  inferred: ToolRecording[];
  /** For an inferred recording's file, its result as the model was told it. */
  told: Map<string | undefined, Json>;
}

/** What a run knows of a session that `respool extract` made. It reads the traffic of no other session. */
export class ExtractedTraffic {
  /** For the JSON text of each inferred result that the app was given, the form in which the model once got it. */
  readonly wordings = new Map<string, Json>();
  #hasInferred: boolean | undefined;
  #tools: Promise<ToolsInTraffic | undefined> | undefined;
  #hider: Promise<PersonalData | undefined> | undefined;

  constructor(private readonly run: { readonly session: SessionStore; readonly catalog: Catalog }) {}

  get hasInferred(): boolean {
    const { catalog, session } = this.run;
    this.#hasInferred ??= catalog.indexOf(session).files.some((file) => file.startsWith(INFERRED_PREFIX));
    return this.#hasInferred;
  }

  /**
   * A capture has stand-ins even for the app's own addresses and numbers, such as those in its prompt. The app still
   * sends the real ones, so its calls are also looked up with stand-ins. A session that was not extracted has no hider.
   */
  hider(): Promise<PersonalData | undefined> {
    const { catalog, session } = this.run;
    this.#hider ??= catalog
      .indexOf(session)
      .hasExtracted()
      .then((isExtracted) => (isExtracted ? personalDataOf({ personalData: "hide" }) : undefined));
    return this.#hider;
  }

  /** Returns nothing for a session that was not extracted. */
  tools(): Promise<ToolsInTraffic | undefined> {
    this.#tools ??= this.#readTools();
    return this.#tools;
  }

  async #readTools(): Promise<ToolsInTraffic | undefined> {
    const { readSession } = await import("../transcript/reader.js");
    const session = await readSession(this.run.session, {
      keeps: ({ recording }) => recording.extracted === true,
      skipsDamaged: true,
    });
    const conversations = [...session.conversations];
    if (conversations.length === 0) return undefined;
    const offered = new Map<string | undefined, JsonObject>();
    for (const tool of conversations.flatMap(({ turns }) => turns).flatMap(({ tools }) => tools))
      if (tool.type === "function" && !offered.has(asString(tool.name)))
        offered.set(asString(tool.name), tool);
    const calls = conversations.flatMap(({ toolCalls }) => toolCalls);
    return {
      offered: [...offered.values()],
      inferred: session.entries.flatMap(({ recording }) =>
        recording.kind === "tool" && recording.inferred ? recording : [],
      ),
      told: new Map(calls.map(({ execution, result }) => [execution?.file, result?.output ?? null])),
    };
  }
}
