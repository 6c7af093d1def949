import { linkVariables } from "../config/app-environment.js";
import type { ServedProvider } from "../config/upstreams.js";
import { RespoolError } from "../core/errors.js";
import type { Secrets } from "../redaction/secrets.js";
import type { Engine } from "../runs/engine.js";
import type { LoggedEvent } from "../runs/report/traffic-log.js";
import type { Catalog } from "../store/catalog/catalog.js";
import { adviceIn, missView } from "./miss-view.js";

export type Traffic = ReturnType<TrafficView["after"]>;
export type TrafficRow = Traffic["rows"][number];

/** A proxy's log of calls as the page shows it. Names and recorded text are redacted first. */
export class TrafficView {
  constructor(
    private readonly engine: Engine,
    private readonly catalog: Catalog,
    private readonly secrets: Secrets,
    private readonly providers: ServedProvider[] = [],
  ) {}

  after(id: number) {
    const { settings, journal, traffic } = this.engine;
    return this.secrets.shown({
      mode: settings.mode,
      /** Each base URL by its variable, less the proxy's own address. */
      paths: linkVariables({ url: "/v1", providers: this.providers }),
      counts: journal.counts,
      rows: traffic.after(id).map((logged) => this.#row(logged)),
    });
  }

  /** `at` is when the call came, which tells it from the one that has its number after a restart. */
  miss(id: number, at?: string) {
    const logged = this.engine.traffic.after(id - 1).find((one) => one.id === id);
    const problem = (!at || at === String(logged?.at)) && logged?.event.problem;
    if (!problem)
      throw new RespoolError(
        "unknown_miss",
        "This miss is gone: a proxy keeps its last 100, until it stops.",
        404,
      );
    const { session, file = "" } = this.#shown(problem.session, problem.nearest?.file);
    const nearest = problem.nearest && { ...problem.nearest, file };
    const message = this.secrets.slugs(adviceIn(problem));
    // The texts are redacted whole, since a secret could not be found once it is cut into marked pieces.
    return missView(this.secrets.shown({ ...problem, session, nearest, message }));
  }

  #row({ id, at, event }: LoggedEvent) {
    const { outcome, label, status, notStored, fault, problem } = event;
    return {
      id,
      at,
      ...this.#shown(event.session, event.file),
      /** How the call was served, or `miss`, `failed` or `faulted`. */
      outcome: problem && problem.code !== "miss" ? "failed" : outcome,
      label,
      status: status ?? (Number(fault) || undefined),
      /** Why it has no recording. */
      note: fault ? `The fault "${fault}" took the replay's place` : notStored && `Not stored: ${notStored}`,
      /** For a miss, the first paths at which the nearest recording differs. */
      differs: problem?.nearest?.differences.slice(0, 3).map(({ path }) => path),
    };
  }

  #shown(name: string, file: string | undefined): { session: string; file?: string } {
    const session = this.catalog.store.session(name);
    return { session: session.name, file: file && this.catalog.nameToShow(session, file) };
  }
}
