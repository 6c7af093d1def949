import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { formatAge, formatCount } from "../format.js";
import { type Damage, PAGE_SIZE, type Page } from "../wire.js";
import type { Fetched } from "./api.js";
import { currentRoute, hrefWith } from "./route.js";
import { visible } from "./text.js";

export function Loaded<T>({
  from,
  children,
}: {
  from: Fetched<T>;
  children: (value: T) => ComponentChildren;
}) {
  if (from.error) return <Problem text={from.error} />;
  if (from.value !== undefined) return <>{children(from.value)}</>;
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

export const Age = ({ date }: { date: string | null }) =>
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

export function Pager({ page: { total, offset, rows } }: { page: Page<unknown> }) {
  if (total <= PAGE_SIZE && offset === 0) return null;
  const last = Math.max(0, Math.ceil(total / PAGE_SIZE) - 1) * PAGE_SIZE;
  // In a conversation, these would choose the page.
  const unanchored = currentRoute().view ? {} : { file: undefined, conversation: undefined };
  const link = (label: string, to: number, key?: string) =>
    to === offset ? (
      <span class="button disabled">{label}</span>
    ) : (
      <a
        class="button"
        href={hrefWith({ ...unanchored, offset: to ? String(to) : undefined })}
        data-key={key}
      >
        {label}
      </a>
    );
  return (
    <nav class="pager" aria-label="Pages">
      {link("First", 0)}
      {link("Previous", Math.max(0, offset - PAGE_SIZE), "p")}
      <span>
        {formatCount(offset + 1)}–{formatCount(offset + rows.length)} of {formatCount(total)}
      </span>
      {link("Next", Math.min(last, offset + PAGE_SIZE), "n")}
      {link("Last", last)}
    </nav>
  );
}

/** A collapsed section, whose content is not rendered until it is opened. */
export function Fold(props: { summary: ComponentChildren; class?: string; children: ComponentChildren }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <details class={props.class} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{props.summary}</summary>
      {isOpen && props.children}
    </details>
  );
}
