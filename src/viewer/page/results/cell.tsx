import { useEffect, useRef } from "preact/hooks";
import { isLoss } from "../../../evals/results.js";
import { counted } from "../../format.js";
import type { Views } from "../../routes.js";
import { useApi } from "../api.js";
import { Fold, Pending } from "../common.js";
import type { Route } from "../route.js";
import { Text, visible } from "../text.js";

function scoreText(score: number | null): string {
  if (score === null) return "invalid";
  const text = score.toFixed(2);
  // A loss must not read as a tie.
  return isLoss(score) === isLoss(Number(text)) ? text : "<0.50";
}

export const Score = ({ score, before }: { score: number | null; before?: number }) => (
  <span class={`score ${score === null ? "invalid" : isLoss(score) ? "loss" : score > 0.5 ? "win" : "tie"}`}>
    {before !== undefined && `${scoreText(before)} → `}
    {scoreText(score)}
  </span>
);

type Messages = Views["cell"]["conversation"];

const Said = ({ messages }: { messages: Messages }) => (
  <>
    {messages.map(({ role, text }, index) => (
      <div key={index} class="said">
        <span class="label">{visible(role)}</span>
        <Text text={text} lines={8} />
      </div>
    ))}
  </>
);

/** The messages in their order, with each stretch of context folded. */
function Prompt({ messages }: { messages: Messages }) {
  const stretches: Messages[] = [];
  for (const message of messages) {
    const last = stretches.at(-1);
    if (last?.[0]?.isContext === message.isContext) last.push(message);
    else stretches.push([message]);
  }
  return stretches.map((stretch, index) =>
    stretch[0]?.isContext ? (
      <Fold
        key={index}
        summary={counted(stretch.length, "more message")}
        class="quiet small"
        holds={stretch.map(({ text }) => text).join("\n")}
      >
        <Said messages={stretch} />
      </Fold>
    ) : (
      <Said key={index} messages={stretch} />
    ),
  );
}

type RunView = Views["cell"]["runs"][number];

function Run({ run, title, groundTruth }: { run: RunView; title: string; groundTruth?: string }) {
  const { answer, score, error, reason, metrics } = run;
  return (
    <section>
      <div class="pair">
        <div class="answer">
          <span class="label">{visible(title)}</span>
          <Text text={answer || "(no answer)"} />
        </div>
        <div class="truth">
          <span class="label">Ground truth</span>
          <Text text={groundTruth ?? "(none)"} />
        </div>
      </div>
      <div class="reason">
        <Score score={score} />
        <div>
          {error && (
            <div class="bad">
              <Text text={error} lines={6} />
            </div>
          )}
          {reason && <Text text={reason} lines={6} />}
        </div>
      </div>
      <div class="pair reasons">
        {metrics.map((metric) => (
          <div key={metric.name}>
            <span class="label">
              {visible(metric.name.replaceAll("_", " "))} · {scoreText(metric.score)}
            </span>
            <Text text={metric.reason} lines={12} />
          </div>
        ))}
      </div>
    </section>
  );
}

/** It lies in the table's row under its cell, and brings both into view once it has its height. */
export function OpenCell({ route: { evaluation, row, model = "" } }: { route: Route }) {
  const cell = useApi("cell", { evaluation, row, model });
  const { conversation = [], groundTruth, runs = [] } = cell.value ?? {};
  const card = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const score = card.current?.closest("table")?.querySelector('[aria-expanded="true"]')?.closest("td");
    // The score comes last, so that it stays in view above a card that is taller than the window.
    for (const part of [card.current, score]) part?.scrollIntoView({ block: "nearest" });
  }, [cell.outdated]);
  return (
    <div class="card opened" ref={card}>
      <Pending of={cell} />
      <Prompt messages={conversation} />
      {runs.map((run, index) => (
        <Run
          key={index}
          run={run}
          title={runs.length > 1 ? `${model}, run ${index + 1}` : model}
          groundTruth={groundTruth}
        />
      ))}
    </div>
  );
}
