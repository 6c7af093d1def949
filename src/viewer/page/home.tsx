import { formatCost } from "../../core/dollars.js";
import { formatCount } from "../format.js";
import type { Views } from "../routes.js";
import type { Traffic } from "../traffic.js";
import { useApi } from "./api.js";
import { Age, DamageList, Pending, Stats, Table } from "./common.js";
import { SHORTCUTS } from "./keys.js";
import { hrefTo } from "./route.js";
import { visible } from "./text.js";

const Newest = ({ rows }: { rows: Views["overview"]["newest"] }) => (
  <Table headings={["Session", "Models"]} figures={["Calls", "Tokens", "Cost", "Recorded"]}>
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
  </Table>
);

/** The page's own address has the host, the port and the token by which this reader reaches the proxy. */
export const BaseUrls = ({ paths }: Pick<Traffic, "paths">) => (
  <pre class="base-urls">
    {Object.entries(paths).map(([variable, path]) => `${variable}=${new URL(`..${path}`, location.href)}\n`)}
  </pre>
);

function HowToRecord({ traffic }: { traffic?: Traffic }) {
  if (!traffic)
    return (
      <p class="empty">
        Nothing is recorded here yet. Run <code>respool run -- &lt;command&gt;</code>.
      </p>
    );
  return (
    <div class="empty">
      <p>Nothing is recorded here yet. This proxy is in mode {traffic.mode}. Give your app its address:</p>
      <BaseUrls paths={traffic.paths} />
    </div>
  );
}

export function Home({ traffic }: { traffic?: Traffic }) {
  const overview = useApi("overview");
  if (!overview.value) return <Pending of={overview} />;
  const { dir, sessions, calls, tools, tokens, newest, damaged, costUsd, unpriced } = overview.value;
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
          "Calls with no price": unpriced || undefined,
        }}
      />
      <DamageList damaged={damaged} />
      {sessions === 0 ? (
        <HowToRecord traffic={traffic} />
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
