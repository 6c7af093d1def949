import { useContext, useEffect, useState } from "preact/hooks";
import { formatCost } from "../../../core/dollars.js";
import { counted } from "../../format.js";
import type { Views } from "../../routes.js";
import { apiUrl, Revision, request, useApi } from "../api.js";
import { Age, DamageList, Facts, Pending, Problem } from "../common.js";
import { hrefTo, type SessionRoute } from "../route.js";
import { visible } from "../text.js";
import { Conversation } from "./conversation.js";
import { Raw } from "./raw.js";
import { Recordings } from "./recordings.js";
import { Waterfall } from "./waterfall.js";

const TABS = [
  { view: undefined, label: "Conversation" },
  { view: "timeline", label: "Timeline" },
  { view: "recordings", label: "Recordings" },
];

/** Fetched first, since a plain link would hide the reason for a failure. */
async function downloadRows(session: string): Promise<void> {
  const rows = await (await request(apiUrl("rows", { session }))).blob();
  const href = URL.createObjectURL(rows);
  Object.assign(document.createElement("a"), {
    href,
    download: `${session.replaceAll("/", "-")}.jsonl`,
  }).click();
  URL.revokeObjectURL(href);
}

function Totals(session: Views["session"]) {
  const { calls, tools, tokens, models, recordedAt, accepted, obsolete, unpriced, unpricedModels } = session;
  return (
    <Facts
      of={[
        counted(calls, "call"),
        tools && counted(tools, "tool run"),
        counted(tokens, "token"),
        formatCost(session),
        unpriced &&
          `no price for ${counted(unpriced, "call")} to ${visible(unpricedModels.join(", ")) || "an unnamed model"}`,
        visible(models.join(", ")),
        recordedAt && <Age date={recordedAt} />,
        accepted && <span class="accepted">{accepted} accepted</span>,
        obsolete && `${obsolete} obsolete`,
      ]}
    />
  );
}

function Body({ route }: { route: SessionRoute }) {
  if (route.view === "timeline") return <Waterfall route={route} />;
  if (route.view !== "recordings") return <Conversation route={route} />;
  return route.file ? <Raw route={route} /> : <Recordings route={route} />;
}

export function Session({ route }: { route: SessionRoute }) {
  const { session } = route;
  const [failure, setFailure] = useState<string>();
  const revision = useContext(Revision);
  useEffect(() => setFailure(undefined), [revision]);
  const download = () => downloadRows(session).catch((error: Error) => setFailure(error.message));
  const fetched = useApi("session", { session });
  if (!fetched.value) return <Pending of={fetched} />;
  const { name, folder, problems } = fetched.value;
  return (
    <div class="sheet wide">
      <header class="titled">
        <div>
          <h1 title={folder}>{visible(name)}</h1>
          <Totals {...fetched.value} />
        </div>
        <button
          type="button"
          class="button"
          data-key="d"
          title="EvaluationRows as JSONL (d)"
          onClick={download}
        >
          Download rows
        </button>
      </header>
      {failure && <Problem text={failure} />}
      <DamageList damaged={problems} />
      <nav class="tabs sticky" aria-label="Views of the session">
        {TABS.map(({ view, label }, index) => (
          <a
            key={label}
            href={hrefTo({ session, view })}
            aria-current={view === route.view}
            data-key={index + 1}
          >
            {label}
          </a>
        ))}
      </nav>
      <Body route={route} />
    </div>
  );
}
