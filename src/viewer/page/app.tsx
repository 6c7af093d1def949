import { render } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { termsOf } from "../terms.js";
import { Revision } from "./api.js";
import { Home } from "./home.js";
import { onKey } from "./keys.js";
import { Live } from "./live.js";
import { returnTo, savedPlace, savePlace } from "./place.js";
import { Results } from "./results/results.js";
import { useRoute } from "./route.js";
import { Session } from "./session/session.js";
import { Sidebar } from "./sidebar.js";
import { Terms } from "./text.js";
import { restoreTheme } from "./theme.js";
import { type Heard, usePulse } from "./use-pulse.js";

function Screen({ heard, refresh }: { heard: Heard; refresh(): void }) {
  const route = useRoute();
  const main = useRef<HTMLElement>(null);
  const { view, session, offset, from, q } = route;
  const file = view === "recordings" && route.file;
  // The rows of an evaluation scroll on their own, far down its page.
  const page = view === "results" ? route.evaluation : offset;
  useEffect(() => {
    document.title = [
      view === "live" ? "Live traffic" : view === "results" ? "Evaluations" : session,
      "respool",
    ]
      .filter(Boolean)
      .join(" · ");
    main.current?.scrollTo(0, 0);
  }, [view, session, file, page, from]);
  useEffect(() => {
    const place = savedPlace();
    return place && main.current ? returnTo(main.current, place) : undefined;
  }, [route]);
  useEffect(() => addEventListener("click", (event) => main.current && savePlace(main.current, event)), []);
  const terms = useMemo(() => termsOf(q), [q]);

  return (
    <>
      <button type="button" class="skip button" onClick={() => main.current?.focus()}>
        Skip to the content
      </button>
      <Sidebar route={route} heard={heard} refresh={refresh} />
      <main ref={main} tabIndex={-1}>
        {view === "live" ? (
          <Live route={route} heard={heard} />
        ) : view === "results" ? (
          <Results route={route} />
        ) : session ? (
          <Terms.Provider value={terms}>
            <Session key={session} route={{ ...route, session }} />
          </Terms.Provider>
        ) : (
          <Home traffic={heard.traffic} />
        )}
      </main>
    </>
  );
}

function App() {
  const heard = usePulse();
  const [askedAt, setAskedAt] = useState(Date.now);
  const refresh = useRef(() => setAskedAt(Date.now())).current;
  // A large folder is watched less often.
  useEffect(() => addEventListener("focus", refresh), [refresh]);
  if (!heard) return null;
  return (
    <Revision.Provider value={[heard.server, heard.revision, askedAt].join(".")}>
      <Screen heard={heard} refresh={refresh} />
    </Revision.Provider>
  );
}

restoreTheme();
addEventListener("keydown", onKey);
render(<App />, document.body);
