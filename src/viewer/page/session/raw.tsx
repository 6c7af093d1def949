import { counted, formatCount } from "../../format.js";
import type { Views } from "../../routes.js";
import { apiUrl, useApi } from "../api.js";
import { Age, Button, Facts, FoldedCode, Pager, Pending } from "../common.js";
import { amendRoute, hrefTo, type SessionRoute } from "../route.js";
import { Text, visible } from "../text.js";
import { costText, isTimed, tookText } from "./call-facts.js";

const EventLine = ({ index, atMs, type, preview }: Views["events"]["rows"][number]) => (
  <>
    <span class="number quiet">{index + 1}</span>
    <span class="number quiet">{atMs !== undefined && `${formatCount(Math.round(atMs))} ms`}</span>
    <span class="line key">{visible(type)}</span>
    <span class="line quiet">{visible(preview)}</span>
  </>
);

function Events({ route: { session, file, offset, filter } }: { route: SessionRoute }) {
  const events = useApi("events", { session, file, offset, filter });
  return (
    <>
      <input
        type="search"
        aria-label="Filter events"
        placeholder="Filter by type or text"
        value={filter ?? ""}
        onInput={(event) => amendRoute({ filter: event.currentTarget.value, offset: undefined })}
      />
      <Pending of={events} />
      {events.value && <Pager page={events.value} />}
      {events.value?.total === 0 && <p class="empty">No event matches.</p>}
      <ol class="events">
        {events.value?.rows.map((event) => (
          <li key={event.index}>
            <FoldedCode summary={<EventLine {...event} />} text={event.data} lines={100} />
          </li>
        ))}
      </ol>
    </>
  );
}

function Bodies({ kind, request, reply, events, headers, remote, notifications }: Views["recording"]) {
  const headerLines = Object.entries(headers ?? {}).map(([name, value]) => `${name}: ${value}`);
  return (
    <div class="bodies">
      <section>
        <h3 class="label">{kind === "tool" ? "Input" : "Request"}</h3>
        <Text code text={request || "(none)"} lines={300} />
        <FoldedCode summary="Server and context" text={remote} />
      </section>
      <section>
        <h3 class="label">
          {kind === "tool" ? "Result" : events ? "Reply, put together from its events" : "Reply"}
        </h3>
        <Text code text={reply || "(none)"} lines={300} />
        <FoldedCode summary="Notifications" text={notifications} />
        <FoldedCode summary="Reply headers" text={headerLines.join("\n")} />
      </section>
    </div>
  );
}

export function Raw({ route }: { route: SessionRoute }) {
  const { session } = route;
  const fetched = useApi("recording", { session, file: route.file });
  if (!fetched.value) return <Pending of={fetched} />;
  const raw = fetched.value;
  const here = { session, view: "recordings", file: raw.file };
  const showsEvents = route.part === "events" && raw.events !== undefined;
  const neighbour = (label: string, key: string, file?: string) =>
    file && <Button label={label} href={hrefTo({ ...here, file })} shortcut={key} />;
  return (
    <>
      <header class="titled">
        <div>
          <h2 class="mono">{visible(raw.label)}</h2>
          <Facts
            of={[
              raw.status && <span class={raw.failed ? "bad" : ""}>Status {raw.status}</span>,
              raw.model && visible(raw.model),
              raw.tokens && counted(raw.tokens, "token"),
              costText(raw),
              isTimed(raw) && tookText(raw),
              <Age key="age" date={raw.recordedAt} />,
              raw.accepted && <span class="accepted">accepted</span>,
              raw.obsolete && "obsolete",
              raw.note && visible(raw.note),
              raw.traced && <span class="accepted">{visible(raw.traced)}</span>,
            ]}
          />
          <p class="path">{visible(raw.path)}</p>
        </div>
        {!raw.obsolete && <Button label="In conversation" href={hrefTo({ session, file: raw.file })} />}
        {neighbour("Previous", "[", raw.previous)}
        {neighbour("Next", "]", raw.next)}
        <a class="button" href={apiUrl("file", { session, file: raw.file })} download={raw.file}>
          Download
        </a>
      </header>
      {raw.events !== undefined && (
        <nav class="tabs" aria-label="Parts of the recording">
          <a href={hrefTo(here)} aria-current={!showsEvents}>
            Request and reply
          </a>
          <a href={hrefTo({ ...here, part: "events" })} aria-current={showsEvents}>
            {counted(raw.events, "event")}
          </a>
        </nav>
      )}
      {showsEvents ? <Events route={route} /> : <Bodies key={raw.file} {...raw} />}
    </>
  );
}
