import { Fragment } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { counted, formatCount } from "../format.js";
import type { SessionHit } from "../search.js";
import { PAGE_SIZE } from "../wire.js";
import { useApi } from "./api.js";
import { Age, Facts, Pending } from "./common.js";
import { ResultsLink } from "./results/results.js";
import { amendRoute, hrefTo, type Route } from "./route.js";
import { visible } from "./text.js";
import { toggleTheme } from "./theme.js";
import type { Heard } from "./use-pulse.js";

const LOOK_AHEAD = 50;

const folderOf = (name = ""): string => name.slice(0, name.lastIndexOf("/", name.length - 2) + 1);

function SessionLink({ hit, route }: { hit: SessionHit; route: Route }) {
  const { name, calls, tokens, recordedAt, accepted, damaged, match } = hit;
  const view = route.session ? route.view : undefined;
  return (
    <a
      href={hrefTo(match ? { session: name, file: match.file } : { session: name, view })}
      aria-current={name === route.session}
      data-list="sessions"
      title={name}
    >
      <span class="name">{visible(name.slice(folderOf(name).length))}</span>
      <Facts
        of={[
          damaged > 0 && <span class="bad">{damaged} damaged</span>,
          accepted && <span class="accepted">{accepted} accepted</span>,
          counted(calls, "call"),
          tokens > 0 && counted(tokens, "token"),
          recordedAt && <Age date={recordedAt} />,
        ]}
      />
      {match && (
        <span class="snippet line small">
          {visible(match.around[0])}
          <mark>{visible(match.around[1])}</mark>
          {visible(match.around[2])}
        </span>
      )}
    </a>
  );
}

function SessionList({ route }: { route: Route }) {
  const [more, setMore] = useState({ q: route.q, limit: PAGE_SIZE });
  const limit = more.q === route.q ? more.limit : PAGE_SIZE;
  const sessions = useApi("sessions", { q: route.q, limit });
  const { rows = [], total = 0 } = sessions.value ?? {};
  const showMore = (): void => setMore({ q: route.q, limit: limit * 2 });
  // So that `j` never comes to an end before the sessions do, and a linked session is in the list.
  const position = rows.findIndex(({ name }) => name === route.session);
  const isNearEnd = position === -1 ? route.session && !route.q : position >= rows.length - LOOK_AHEAD;
  if (isNearEnd && !sessions.outdated && rows.length < total && rows.length === limit) showMore();
  const list = useRef<HTMLElement>(null);
  useEffect(() => list.current?.scrollTo(0, 0), [route.q]);
  useEffect(() => {
    list.current?.querySelector('[aria-current="true"]')?.scrollIntoView({ block: "nearest" });
  }, [route.session, sessions.outdated]);
  return (
    <nav class="sessions" aria-label="Sessions" aria-busy={sessions.outdated} ref={list}>
      <Pending of={sessions} />
      {sessions.value && (
        <p class="label" role="status">
          {counted(total, "session")} {route.q && "found"}
        </p>
      )}
      <ul>
        {rows.map((hit, index) => (
          <Fragment key={hit.name}>
            {folderOf(hit.name) !== folderOf(rows[index - 1]?.name) && (
              <li class="folder line">{visible(folderOf(hit.name)) || "./"}</li>
            )}
            <li>
              <SessionLink hit={hit} route={route} />
            </li>
          </Fragment>
        ))}
      </ul>
      {total > rows.length && (
        <button type="button" class="more" onClick={showMore}>
          Show more ({formatCount(total - rows.length)} left)
        </button>
      )}
    </nav>
  );
}

interface SidebarProps {
  route: Route;
  heard: Heard;
  refresh(): void;
}

export function Sidebar({ route, heard: { traffic, connected, refusal }, refresh }: SidebarProps) {
  return (
    <aside>
      <header>
        <a class="brand" href={hrefTo({})} data-key="?">
          <img src="ui/icon.svg" alt="" width="22" height="22" />
          respool
        </a>
        <button
          type="button"
          class="icon"
          aria-label="Read the folder again"
          title="Read the folder again (r)"
          data-key="r"
          onClick={refresh}
        >
          ↻
        </button>
        <button
          type="button"
          class="icon"
          aria-label="Light or dark"
          title="Light or dark (t)"
          data-key="t"
          onClick={toggleTheme}
        >
          ◐
        </button>
      </header>
      <search>
        <input
          id="search"
          type="search"
          aria-label="Search sessions"
          placeholder="Search names and text"
          autocomplete="off"
          data-key="/"
          value={route.q ?? ""}
          onInput={(event) => amendRoute({ q: event.currentTarget.value })}
        />
        <kbd>/</kbd>
      </search>
      {traffic && (
        <a
          class="live-link"
          href={hrefTo({ view: "live" })}
          aria-current={route.view === "live"}
          data-key="l"
        >
          <span class={connected ? "dot on" : "dot"} />
          Live traffic
          {traffic.counts.missed > 0 && <span class="badge miss">{traffic.counts.missed} missed</span>}
        </a>
      )}
      {!connected && (
        <p class="problem">{refusal ?? "respool does not answer."} What you see may be out of date.</p>
      )}
      <ResultsLink route={route} />
      <SessionList route={route} />
    </aside>
  );
}
