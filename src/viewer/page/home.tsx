import { formatCost } from "../../core/dollars.js";
import { formatCount } from "../format.js";
import type { Overview, SessionRow } from "../wire.js";
import { Age, DamageList, Stats } from "./common.js";
import { SHORTCUTS } from "./keys.js";
import { hrefTo } from "./route.js";
import { visible } from "./text.js";

const Newest = ({ rows }: { rows: SessionRow[] }) => (
  <table>
    <thead>
      <tr>
        <th>Session</th>
        <th>Models</th>
        <th class="number">Calls</th>
        <th class="number">Tokens</th>
        <th class="number">Cost</th>
        <th class="number">Recorded</th>
      </tr>
    </thead>
    <tbody>
      {rows.map(({ name, models, calls, tokens, recordedAt, costUsd, unpriced }) => (
        <tr key={name}>
          <td>
            <a href={hrefTo({ session: name })}>{visible(name)}</a>
          </td>
          <td class="quiet">{visible(models.join(", "))}</td>
          <td class="number">{formatCount(calls)}</td>
          <td class="number">{formatCount(tokens)}</td>
          <td class="number">{formatCost({ costUsd, unpriced })}</td>
          <td class="number quiet">
            <Age date={recordedAt} />
          </td>
        </tr>
      ))}
    </tbody>
  </table>
);

export function Home({
  overview: { dir, sessions, calls, tools, tokens, newest, damaged, costUsd, unpriced },
}: {
  overview: Overview;
}) {
  return (
    <div class="sheet">
      <h1>Recordings</h1>
      <p class="path">{dir}</p>
      <Stats
        of={{
          Sessions: sessions,
          Calls: calls,
          "Tool runs": tools,
          Tokens: tokens,
          Cost: formatCost({ costUsd, unpriced }),
        }}
      />
      <DamageList damaged={damaged} />
      {sessions === 0 ? (
        <p class="empty">
          Nothing is recorded here yet. Run <code>respool run -- &lt;command&gt;</code>, then press{" "}
          <kbd>r</kbd>.
        </p>
      ) : (
        <>
          <h2>Newest</h2>
          <Newest rows={newest} />
        </>
      )}
      <h2>Keys</h2>
      <dl class="shortcuts">
        {SHORTCUTS.map(([keys, meaning]) => (
          <div key={keys}>
            <dt>
              {keys.split(" ").map((key) => (
                <kbd key={key}>{key}</kbd>
              ))}
            </dt>
            <dd>{meaning}</dd>
          </div>
        ))}
      </dl>
    </div>
  );
}
