/** How long a reply is read on after its client has left, and how long a silence may last meanwhile. */
const READ_ON_MS = 30_000;
const SILENCE_MS = 5000;

/** What becomes of a live reply when its client leaves. */
export type AfterHangUp = "cancel" | "read on for a while" | "read to the end";

/** Says when to cancel the upstream call of a client that has left. */
export class HangUp {
  readonly #cancel = new AbortController();
  readonly cancelled: AbortSignal = this.#cancel.signal;
  #silence: NodeJS.Timeout | undefined;
  #deadline: NodeJS.Timeout | undefined;

  constructor(
    private readonly gone: AbortSignal,
    private readonly decide: () => AfterHangUp,
  ) {
    if (gone.aborted) this.reconsider();
    else gone.addEventListener("abort", this.reconsider);
  }

  /** To be called whenever the reply has moved on. */
  readonly reconsider = (): void => {
    if (!this.gone.aborted || this.cancelled.aborted) return;
    const choice = this.decide();
    if (choice === "cancel") this.cancel();
    if (choice !== "read on for a while") return;
    this.#deadline ??= setTimeout(this.cancel, READ_ON_MS);
    this.#silence = this.#silence?.refresh() ?? setTimeout(this.cancel, SILENCE_MS);
  };

  readonly cancel = (): void => {
    this.gone.removeEventListener("abort", this.reconsider);
    clearTimeout(this.#silence);
    clearTimeout(this.#deadline);
    this.#cancel.abort();
  };
}
