import { formatCount } from "../../format.js";
import type { Views } from "../../routes.js";
import { useApi } from "../api.js";
import { Pager, Pending, Table } from "../common.js";
import { hrefTo, type SessionRoute } from "../route.js";
import { visible } from "../text.js";
import { costText, tookText } from "./call-facts.js";

function Row({ session, row }: { session: string; row: Views["recordings"]["rows"][number] }) {
  const answer = [row.answered, row.called && `calls ${row.called.join(", ")}`].filter(Boolean).join(" · ");
  return (
    <tr>
      <td>
        <a class="mono" href={hrefTo({ session, view: "recordings", file: row.file })} data-list="items">
          {visible(row.label)}
        </a>
        <span class="line quiet">
          {row.failed && <span class="badge miss">error</span>}
          {row.accepted && <span class="badge accepted">accepted</span>}
          {row.obsolete && <span class="badge">obsolete</span>}
          {row.kind === "tool" ? "tool" : visible(row.model ?? "")}
        </span>
      </td>
      <td>
        <span class="line">{visible(row.asked ?? "")}</span>
        <span class="line quiet">{visible(answer)}</span>
      </td>
      <td class="number">{row.tokens !== undefined && formatCount(row.tokens)}</td>
      <td class="number">{tookText(row)}</td>
      <td class="number">{costText(row)}</td>
    </tr>
  );
}

export function Recordings({ route: { session, offset } }: { route: SessionRoute }) {
  const fetched = useApi("recordings", { session, offset });
  if (!fetched.value) return <Pending of={fetched} />;
  const page = fetched.value;
  return (
    <>
      <Pager page={page} />
      <Table
        class="recordings"
        headings={["Request", "Asked and answered"]}
        figures={["Tokens", "Time", "Cost"]}
      >
        {page.rows.map((row) => (
          <Row key={row.file} session={session} row={row} />
        ))}
      </Table>
    </>
  );
}
