import { useEffect, useRef } from "preact/hooks";
import type { StepsPage } from "../wire.js";
import { useApi } from "./api.js";
import { Loaded, Pager } from "./common.js";
import type { SessionRoute } from "./route.js";
import { StepView } from "./step.js";

function Steps({ page, route }: { page: StepsPage; route: SessionRoute }) {
  const { rows, offset, target, conversations } = page;
  const list = useRef<HTMLOListElement>(null);
  useEffect(() => {
    if (target) list.current?.children[target - offset]?.scrollIntoView();
  }, [target, offset]);
  return (
    <div class="conversation">
      <Pager page={page} />
      {rows.length === 0 && <p class="empty">This session holds nothing current.</p>}
      <ol class="steps" ref={list}>
        {rows.map((step, position) => (
          <li
            key={offset + position}
            class={`step ${step.kind}${route.file && step.file === route.file ? " targeted" : ""}`}
            hidden={step.kind === "heading" && step.number === 1 && conversations === 1}
          >
            <StepView step={step} index={offset + position} route={route} />
          </li>
        ))}
      </ol>
      <Pager page={page} />
    </div>
  );
}

export function Conversation({ route }: { route: SessionRoute }) {
  const { session, conversation, file, offset } = route;
  const steps = useApi<StepsPage>("steps", { session, conversation, file, offset });
  return <Loaded from={steps}>{(page) => <Steps page={page} route={route} />}</Loaded>;
}
