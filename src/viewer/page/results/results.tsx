import { formatUsd } from "../../../core/dollars.js";
import { type Difference, formatPercent, formatPoints } from "../../../evals/results.js";
import { counted, formatDuration } from "../../format.js";
import type { EvaluationLink } from "../../results/folder.js";
import type { StandingView } from "../../results/views.js";
import { useApi } from "../api.js";
import { Age, Facts, Pending, Problem, Table } from "../common.js";
import { hrefTo, type Route } from "../route.js";
import { visible } from "../text.js";
import { CostChart, IntervalBar } from "./charts.js";
import { ResultsGrid } from "./grid.js";

function Outcome({ passed, unfinished }: Pick<EvaluationLink, "passed" | "unfinished">) {
  if (passed === undefined) return null;
  if (passed) return <span class="badge replayed">passed</span>;
  return <span class="badge failed">{unfinished ? "unfinished" : "failed"}</span>;
}

/** For the sidebar. A project with no results has no use for it. */
export function ResultsLink({ route }: { route: Route }) {
  const evaluations = useApi("evaluations").value?.evaluations ?? [];
  const failed = evaluations.filter(({ passed, unfinished }) => passed === false && !unfinished).length;
  const unfinished = evaluations.filter((evaluation) => evaluation.unfinished).length;
  if (evaluations.length === 0) return null;
  const evaluation = evaluations.length === 1 ? evaluations[0]?.id : undefined;
  return (
    <a
      class="live-link"
      href={hrefTo({ view: "results", evaluation })}
      aria-current={route.view === "results"}
      data-key="e"
    >
      Evaluations
      {failed > 0 && <span class="badge failed">{failed} failed</span>}
      {unfinished > 0 && <span class="badge failed">{unfinished} unfinished</span>}
    </a>
  );
}

export function Evaluations() {
  const list = useApi("evaluations");
  if (!list.value) return <Pending of={list} />;
  const { dir, evaluations } = list.value;
  return (
    <div class="sheet">
      <h1>Evaluations</h1>
      <p class="path">{dir}</p>
      {evaluations.length === 0 ? (
        <p class="empty">
          No results are here yet. Run an <code>evaluationTest</code>, or choose another{" "}
          <code>--results</code>.
        </p>
      ) : (
        <Table headings={["Evaluation", "First"]} figures={["Win rate", "Run"]}>
          {evaluations.map(({ id, name, passed, unfinished, best, writtenAt }) => (
            <tr key={id}>
              <td>
                <a href={hrefTo({ view: "results", evaluation: id })}>{visible(name)}</a>{" "}
                <Outcome passed={passed} unfinished={unfinished} />
                <div class="path">{visible(id)}</div>
              </td>
              <td>{visible(best?.model ?? "")}</td>
              <td class="number">{best?.winRate != null && formatPercent(best.winRate)}</td>
              <td class="number quiet">
                <Age date={writtenAt} />
              </td>
            </tr>
          ))}
        </Table>
      )}
    </div>
  );
}

const VERDICT_CLASSES = { better: "good", worse: "bad", unclear: undefined };

function Compared({ difference }: { difference?: Difference }) {
  if (!difference) return <td />;
  const { verdict, mean, interval } = difference;
  if (verdict === "same") return <td class="number quiet">same</td>;
  return (
    <td class="number">
      <span class={VERDICT_CLASSES[verdict]}>
        {formatPoints(mean)} {verdict}
      </span>
      <div class="quiet small">{interval.map(formatPoints).join(" to ")}</div>
    </td>
  );
}

function Standings({ models }: { models: StandingView[] }) {
  const hasBaseline = models.some(({ versusBaseline }) => versusBaseline);
  const against = ["Against the best", ...(hasBaseline ? ["Against its baseline"] : [])];
  const usd = (amount?: number): string => (amount === undefined ? "–" : formatUsd(amount));
  return (
    <Table
      class="standings"
      headings={["Model"]}
      figures={["Win rate", "95% interval", ...against, "Cost", "Latency"]}
    >
      {models.map((standing, place) => (
        <tr key={standing.model}>
          <td>
            <span class="place">{place + 1}</span> {visible(standing.model)}
            {standing.invalid > 0 && <div class="bad small">{standing.invalid} invalid</div>}
            {standing.rankedAs !== undefined && (
              <div class="quiet small">Ranked as {formatPercent(standing.rankedAs)}, as if those were 0</div>
            )}
          </td>
          <td class="number">
            <strong>{standing.winRate === null ? "n/a" : formatPercent(standing.winRate)}</strong>
            <div class="quiet small">{standing.interval?.map(formatPercent).join(" to ")}</div>
          </td>
          <td class="drawn">
            <IntervalBar standing={standing} />
          </td>
          <Compared difference={standing.versusBest} />
          {hasBaseline && <Compared difference={standing.versusBaseline} />}
          <td class="number">
            {usd(standing.costUsd)}
            {standing.judgeCostUsd !== undefined && (
              <div class="quiet small">judge {usd(standing.judgeCostUsd)}</div>
            )}
          </td>
          <td class="number">
            {standing.latencyMs === undefined ? "–" : formatDuration(standing.latencyMs)}
          </td>
        </tr>
      ))}
    </Table>
  );
}

export function Evaluation({ route }: { route: Route }) {
  const leaderboard = useApi("leaderboard", { evaluation: route.evaluation });
  if (!leaderboard.value) return <Pending of={leaderboard} />;
  const { name, passed, unfinished, scoredAt, failures, notes, rows, clusters, models } = leaderboard.value;
  return (
    <div class="sheet wide results">
      <h1>
        {visible(name)} <Outcome passed={passed} unfinished={unfinished} />
      </h1>
      <Facts
        of={[
          <a key="all" href={hrefTo({ view: "results" })}>
            All evaluations
          </a>,
          rows && counted(rows, "row"),
          clusters && counted(clusters, "conversation"),
          scoredAt && <time dateTime={scoredAt}>scored {new Date(scoredAt).toLocaleString()}</time>,
        ]}
      />
      {failures.map((failure) => (
        <Problem key={failure} text={visible(failure)} />
      ))}
      <div class="board">
        <Standings models={models} />
        <CostChart models={models} />
      </div>
      {notes.map((note) => (
        <p key={note} class="quiet small">
          {visible(note)}
        </p>
      ))}
      <ResultsGrid route={route} />
    </div>
  );
}
