import { render } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Overview } from "../wire.js";
import { Revision, useApi } from "./api.js";
import { Loaded } from "./common.js";
import { Home } from "./home.js";
import { onKey } from "./keys.js";
import { Live } from "./live.js";
import { Results } from "./results.js";
import { useRoute } from "./route.js";
import { Session } from "./session.js";
import { Sidebar } from "./sidebar.js";
import { restoreTheme } from "./theme.js";
import { useTraffic } from "./use-traffic.js";

const REFRESH_AFTER_RECORDING_MS = 1500;

function Screen({ refresh }: { refresh(): void }) {
  const route = useRoute();
  const overview = useApi<Overview>("overview");
  const [isLive, setLive] = useState(false);
  if (overview.value?.live && !isLive) setLive(true);
  const traffic = useTraffic(isLive);
  const main = useRef<HTMLElement>(null);

  const recorded = traffic?.counts.recorded;
  useEffect(() => {
    if (!recorded) return;
    const timer = setTimeout(refresh, REFRESH_AFTER_RECORDING_MS);
    return () => clearTimeout(timer);
  }, [recorded, refresh]);

  const { view, session, offset } = route;
  const file = view === "recordings" && route.file;
  useEffect(() => {
    document.title = [
      view === "live" ? "Live traffic" : view === "results" ? "Evaluations" : session,
      "respool",
    ]
      .filter(Boolean)
      .join(" · ");
    main.current?.scrollTo(0, 0);
  }, [view, session, file, offset]);

  return (
    <>
      <button type="button" class="skip button" onClick={() => main.current?.focus()}>
        Skip to the content
      </button>
      <Sidebar route={route} traffic={traffic} refresh={refresh} />
      <main ref={main} tabIndex={-1}>
        {view === "live" ? (
          <Live route={route} traffic={traffic} hasProxy={overview.value?.live ?? true} />
        ) : view === "results" ? (
          <Results route={route} />
        ) : session ? (
          <Session key={session} route={{ ...route, session }} />
        ) : (
          <Loaded from={overview}>{(value) => <Home overview={value} />}</Loaded>
        )}
      </main>
    </>
  );
}

function App() {
  const [revision, setRevision] = useState(Date.now);
  const refresh = useRef(() => setRevision(Date.now())).current;
  // The user may have recorded something while in another window.
  useEffect(() => addEventListener("focus", refresh), [refresh]);
  return (
    <Revision.Provider value={revision}>
      <Screen refresh={refresh} />
    </Revision.Provider>
  );
}

restoreTheme();
addEventListener("keydown", onKey);
render(<App />, document.body);
