import { render } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { termsOf } from "../terms.js";
import { Revision } from "./api.js";
import { Home } from "./home.js";
import { onKey } from "./keys.js";
import { Live } from "./live.js";
import { returnTo, savedPlace, savePlace } from "./place.js";
import { Evaluation, Evaluations } from "./results/results.js";
import { type Route, useRoute } from "./route.js";
import { Session } from "./session/session.js";
import { Sidebar } from "./sidebar.js";
import { Terms } from "./text.js";
import { restoreTheme } from "./theme.js";
import { type Heard, usePulse } from "./use-pulse.js";

function View({ route, heard }: { route: Route; heard: Heard }) {
  const { view, session, evaluation, q } = route;
  const terms = useMemo(() => termsOf(q), [q]);
  if (view === "live") return <Live route={route} heard={heard} />;
  if (view === "results") return evaluation ? <Evaluation key={evaluation} route={route} /> : <Evaluations />;
  if (!session) return <Home traffic={heard.traffic} />;
  return (
    <Terms.Provider value={terms}>
      <Session key={session} route={{ ...route, session }} />
    </Terms.Provider>
  );
}

function Screen({ heard, refresh }: { heard: Heard; refresh(): void }) {
  const route = useRoute();
  const main = useRef<HTMLElement>(null);
  const { view, session, offset, from } = route;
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

  return (
    <>
      <button type="button" class="skip button" onClick={() => main.current?.focus()}>
        Skip to the content
      </button>
      <Sidebar route={route} heard={heard} refresh={refresh} />
      <main ref={main} tabIndex={-1}>
        <View route={route} heard={heard} />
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
