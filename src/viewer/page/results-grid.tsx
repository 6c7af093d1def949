import { Fragment } from "preact";
import { isFlip, isLoss } from "../../evals/results.js";
import { counted, formatCount } from "../format.js";
import { type CellView, GRID_FILTERS, type Grid, type GridCell } from "../results-wire.js";
import { useApi } from "./api.js";
import { Fold, Loaded, Pager } from "./common.js";
import { hrefWith, type Route } from "./route.js";
import { Text, visible } from "./text.js";

const FILTER_NAMES = { all: "All rows", losses: "Losses", flips: "Flips", invalid: "Invalid" };
const CLOSED = { row: undefined, model: undefined };

const scoreText = (score: number | null): string => (score === null ? "invalid" : score.toFixed(2));

const Score = ({ score, before }: GridCell) => (
  <span class={`score ${score === null ? "invalid" : isLoss(score) ? "loss" : score > 0.5 ? "win" : "tie"}`}>
    {score !== null && before !== undefined && isFlip(before, score) && `${scoreText(before)} → `}
    {scoreText(score)}
  </span>
);

const Messages = ({ of }: { of: CellView["conversation"] }) => (
  <>
    {of.map(({ role, text }, index) => (
      <div key={index} class="said">
        <span class="label">{role}</span>
        <Text text={text} lines={8} />
      </div>
    ))}
  </>
);

function OpenCell({ route: { evaluation, row, model = "" } }: { route: Route }) {
  return (
    <Loaded from={useApi<CellView>("cell", { evaluation, row, model })}>
      {({ conversation, groundTruth, runs }) => (
        <div class="card opened">
          {conversation.length > 1 && (
            <Fold summary={counted(conversation.length - 1, "earlier message")} class="quiet small">
              <Messages of={conversation.slice(0, -1)} />
            </Fold>
          )}
          <Messages of={conversation.slice(-1)} />
          {runs.map(({ answer, score, reason, metrics }, index) => (
            <section key={index}>
              <div class="pair">
                <div class="answer">
                  <span class="label">
                    {visible(model)}
                    {runs.length > 1 && `, run ${index + 1}`}
                  </span>
                  <Text text={answer || "(no answer)"} />
                </div>
                <div class="truth">
                  <span class="label">Ground truth</span>
                  <Text text={groundTruth ?? "(none)"} />
                </div>
              </div>
              <p class="reason">
                <Score score={score} /> {visible(reason ?? "")}
              </p>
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
          ))}
        </div>
      )}
    </Loaded>
  );
}

/** Rows by models. A cell opens under its row, so the place in a long grid is kept. */
export function ResultsGrid({ route, models }: { route: Route; models: string[] }) {
  const { evaluation, filter = "all", offset } = route;
  return (
    <Loaded from={useApi<Grid>("grid", { evaluation, filter, offset })}>
      {(grid) => (
        <>
          <nav class="tabs" aria-label="Rows to show">
            {GRID_FILTERS.map((name) => (
              <a
                key={name}
                href={hrefWith({ ...CLOSED, filter: name, offset: undefined })}
                aria-current={name === filter}
              >
                {FILTER_NAMES[name]} <span class="quiet">{formatCount(grid.counts[name])}</span>
              </a>
            ))}
          </nav>
          <table class="grid">
            <thead>
              <tr>
                <th>Last message</th>
                {models.map((model) => (
                  <th key={model} class="cell">
                    {visible(model)}
                  </th>
                ))}
              </tr>
            </thead>
            <tbody>
              {grid.rows.map(({ key, question, cells }) => (
                <Fragment key={key}>
                  <tr>
                    <td>
                      {visible(question)} <span class="path">{visible(key)}</span>
                    </td>
                    {models.map((model, column) => {
                      const [cell, isOpen] = [cells[column], key === route.row && model === route.model];
                      return (
                        <td key={model} class="cell">
                          {cell && (
                            <a href={hrefWith(isOpen ? CLOSED : { row: key, model })} aria-expanded={isOpen}>
                              <Score {...cell} />
                            </a>
                          )}
                        </td>
                      );
                    })}
                  </tr>
                  {key === route.row && (
                    <tr class="under">
                      <td colSpan={models.length + 1}>
                        <OpenCell key={route.model} route={route} />
                      </td>
                    </tr>
                  )}
                </Fragment>
              ))}
            </tbody>
          </table>
          {grid.total === 0 && <p class="empty">No row is of this kind.</p>}
          <Pager page={grid} />
        </>
      )}
    </Loaded>
  );
}
