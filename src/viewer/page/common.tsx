import type { ComponentChildren, JSX } from "preact";
import { useContext, useState } from "preact/hooks";
import type { Damage } from "../../store/format.js";
import { formatAge, formatCount } from "../format.js";
import { PAGE_SIZE, type Page, RANGE_SIZE, type RangeBounds } from "../wire.js";
import type { Fetched } from "./api.js";
import { currentRoute, hrefWith } from "./route.js";
import { holdsAny, Terms, Text, type TextProps, visible } from "./text.js";

/** Stands in for a view that has not arrived, or that failed. */
export function Pending({ of: { value, error } }: { of: Fetched<unknown> }) {
  if (error) return <Problem text={error} />;
  if (value) return null;
  return (
    <p class="empty loading" role="status">
      Reading recordings…
    </p>
  );
}

export const Problem = ({ text }: { text: string }) => (
  <p class="problem" role="alert">
    {text}
  </p>
);

export const DamageList = ({ damaged: { total, rows } }: { damaged: Page<Damage> }) => (
  <>
    {rows.map(({ problem }) => (
      <p class="problem" key={problem}>
        <strong>Damaged.</strong> {visible(problem)}
      </p>
    ))}
    {total > rows.length && (
      <p class="problem">
        {formatCount(total - rows.length)} more are damaged. <code>respool check</code> lists them all.
      </p>
    )}
  </>
);

/** The headings of a table's columns of words, and then of those of figures, which stand to the right. */
type TableProps = JSX.IntrinsicElements["table"] & { headings: string[]; figures?: string[] };

/** A table that is too wide for the window scrolls, and keeps its columns readable. */
export const Table = ({ headings, figures = [], children, ...table }: TableProps) => (
  <div class="scrolls">
    <table {...table}>
      <thead>
        <tr>
          {[...headings, ...figures].map((heading) => (
            <th key={heading} class={figures.includes(heading) ? "number" : undefined}>
              {heading}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>{children}</tbody>
    </table>
  </div>
);

export const Stats = ({ of }: { of: Record<string, number | string | undefined> }) => (
  <dl class="stats">
    {Object.entries(of).map(
      ([label, value]) =>
        value !== undefined && (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{typeof value === "number" ? formatCount(value) : value}</dd>
          </div>
        ),
    )}
  </dl>
);

export const Age = ({ date }: { date?: string | null }) =>
  date ? (
    <time dateTime={date} title={new Date(date).toLocaleString()}>
      {formatAge(date)}
    </time>
  ) : null;

/** Short facts in a line, with dots between them. */
export const Facts = ({ of }: { of: ComponentChildren[] }) => (
  <span class="facts">
    {of.filter(Boolean).map((fact, index) => (
      <span key={index}>{fact}</span>
    ))}
  </span>
);

/** A link that looks like a button. */
export const Button = ({ label, href, shortcut }: { label: string; href: string; shortcut?: string }) => (
  <a class="button" href={href} data-key={shortcut}>
    {label}
  </a>
);

const stretchText = (start: number, end: number, total: number): string =>
  `${formatCount(start + 1)}–${formatCount(end)} of ${formatCount(total)}`;

/** A session too long to be read at once. */
export function RangePager({ bounds: { from, of } }: { bounds: RangeBounds }) {
  if (of <= RANGE_SIZE) return null;
  const top = { offset: undefined, file: undefined, conversation: undefined };
  const link = (label: string, to: number) =>
    to >= 0 && to < of && to !== from && <Button label={label} href={hrefWith({ ...top, from: to })} />;
  return (
    <nav class="pager" aria-label="Ranges of recordings">
      {link("Earliest", 0)}
      {link("Earlier", from - RANGE_SIZE)}
      <span>From recordings {stretchText(from, Math.min(of, from + RANGE_SIZE), of)}</span>
      {link("Later", from + RANGE_SIZE)}
      {link("Latest", of - 1 - ((of - 1) % RANGE_SIZE))}
    </nav>
  );
}

export function Pager({ page }: { page: Page<unknown> & Partial<RangeBounds> }) {
  const { total, offset, rows, from } = page;
  if (total <= PAGE_SIZE && offset === 0) return null;
  const last = Math.max(0, Math.ceil(total / PAGE_SIZE) - 1) * PAGE_SIZE;
  // In a conversation or a grid, these would choose the page.
  const unanchored = currentRoute().view
    ? { row: undefined, model: undefined }
    : { file: undefined, conversation: undefined };
  const link = (label: string, to: number, key?: string) =>
    to === offset ? (
      <span class="button disabled">{label}</span>
    ) : (
      <Button label={label} href={hrefWith({ ...unanchored, from, offset: to })} shortcut={key} />
    );
  return (
    <nav class="pager" aria-label="Pages">
      {link("First", 0)}
      {link("Previous", Math.max(0, offset - PAGE_SIZE), "p")}
      <span>{stretchText(offset, offset + rows.length, total)}</span>
      {link("Next", Math.min(last, offset + PAGE_SIZE), "n")}
      {link("Last", last)}
    </nav>
  );
}

interface FoldProps {
  summary: ComponentChildren;
  class?: string;
  /** The text inside. The section is open when a search finds something there. */
  holds?: string;
  children: ComponentChildren;
}

/** A collapsed section, whose content is not rendered until it is opened. */
export function Fold(props: FoldProps) {
  const isFound = holdsAny(props.holds ?? "", useContext(Terms));
  const [chosen, setOpen] = useState<boolean>();
  const isOpen = chosen ?? isFound;
  return (
    <details class={props.class} open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{props.summary}</summary>
      {isOpen && props.children}
    </details>
  );
}

/** A collapsed section of code. Without a text, there is no section. */
export const FoldedCode = ({ text, lines, ...fold }: Omit<FoldProps, "children"> & Partial<TextProps>) =>
  text ? (
    <Fold {...fold}>
      <Text code text={text} lines={lines} />
    </Fold>
  ) : null;
