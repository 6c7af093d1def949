import { useMemo } from "preact/hooks";
import { formatCount } from "../../format.js";
import type { GridCell, GridRow } from "../../results/grid.js";
import type { Views } from "../../routes.js";
import { termsOf } from "../../terms.js";
import { useApi } from "../api.js";
import { Pager, Pending, Problem } from "../common.js";
import { amendRoute, hrefWith, type Route } from "../route.js";
import { Marked, Terms, visible } from "../text.js";
import { OpenCell, Score } from "./cell.js";

const FILTER_NAMES = { all: "All rows", losses: "Losses", flips: "Flips", invalid: "Invalid" };
const CLOSED = { row: undefined, model: undefined };
const FROM_THE_TOP = { ...CLOSED, offset: undefined };

interface GridProps {
  grid: Views["grid"];
  route: Route;
}

const Filters = ({ grid, route }: GridProps) => (
  <div class="filters">
    <nav class="tabs" aria-label="Rows to show">
      {Object.entries(FILTER_NAMES).map(([name, label]) => (
        <a key={name} href={hrefWith({ ...FROM_THE_TOP, filter: name })} aria-current={name === grid.filter}>
          {label} <span class="quiet">{formatCount(grid.counts[name] ?? 0)}</span>
        </a>
      ))}
    </nav>
    <select
      aria-label="Model to filter by"
      onChange={(event) => amendRoute({ ...FROM_THE_TOP, only: event.currentTarget.value })}
    >
      <option value="">Of any model</option>
      {grid.columns.map(({ model }) => (
        <option key={model} value={model} selected={model === route.only}>
          Of {visible(model)}
        </option>
      ))}
    </select>
    <input
      type="search"
      aria-label="Find a row"
      placeholder="Find a row by id or text"
      data-key="f"
      value={route.find ?? ""}
      onInput={(event) => amendRoute({ ...FROM_THE_TOP, find: event.currentTarget.value })}
    />
  </div>
);

function Cell({ cell, rowKey, grid, route }: GridProps & { cell: GridCell; rowKey: string }) {
  const { model, score, invalid, runs } = cell;
  const isOpen = rowKey === route.row && model === route.model;
  // A link to a cell needs no offset, but without it a cell that is closed would give way to the first page.
  const closed = { ...CLOSED, offset: grid.offset };
  return (
    <a href={hrefWith(isOpen ? closed : { row: rowKey, model })} title={model} aria-expanded={isOpen}>
      <Score {...cell} />
      {score !== null && invalid > 0 && (
        <span class="line bad small">
          {invalid} of {runs} invalid
        </span>
      )}
    </a>
  );
}

function Row({ row: { key, question, cells, isOutside }, grid, route }: GridProps & { row: GridRow }) {
  return (
    <>
      <tr>
        <td>
          <Marked text={question} />{" "}
          <span class="path">
            <Marked text={key} />
          </span>{" "}
          {isOutside && <span class="badge">outside the filter</span>}
        </td>
        {grid.columns.map(({ model }) => {
          const cell = cells.find((one) => one.model === model);
          return (
            <td key={model} class="cell">
              {cell && <Cell cell={cell} rowKey={key} grid={grid} route={route} />}
            </td>
          );
        })}
      </tr>
      {key === route.row && (
        <tr class="under">
          <td colSpan={grid.columns.length + 1}>
            <OpenCell key={route.model} route={route} />
          </td>
        </tr>
      )}
    </>
  );
}

const Rows = ({ grid, route }: GridProps) => (
  <div class="scrolls">
    <table class="grid">
      <thead>
        <tr>
          <th>Question</th>
          {grid.columns.map(({ model, count }) => (
            <th key={model} class="cell">
              {visible(model)}
              {grid.filter !== "all" && (
                <span class="line quiet">
                  {FILTER_NAMES[grid.filter]}: {formatCount(count)}
                </span>
              )}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {grid.rows.map((row) => (
          <Row key={row.key} row={row} grid={grid} route={route} />
        ))}
      </tbody>
    </table>
  </div>
);

/** Rows by models. A cell opens under its row, so the place in a long grid is kept. */
export function ResultsGrid({ route }: { route: Route }) {
  const { evaluation, filter, only, find, offset, row } = route;
  const fetched = useApi("grid", { evaluation, filter, only, find, offset, row });
  const terms = useMemo(() => termsOf(find), [find]);
  if (!fetched.value) return <Pending of={fetched} />;
  const grid = fetched.value;
  return (
    <Terms.Provider value={terms}>
      <Filters grid={grid} route={route} />
      {row && !fetched.outdated && !grid.rows.some(({ key }) => key === row) && (
        <Problem text={`The last run has no row ${visible(row)}.`} />
      )}
      <Pager page={grid} />
      {/* With its key, another page or filter starts at its top. */}
      <Rows key={`${grid.filter} ${grid.offset}`} grid={grid} route={route} />
      {grid.total === 0 && <p class="empty">No row is of this kind.</p>}
    </Terms.Provider>
  );
}
