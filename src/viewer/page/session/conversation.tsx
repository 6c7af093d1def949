import { useEffect, useRef } from "preact/hooks";
import { useApi } from "../api.js";
import { Pager, Pending, RangePager } from "../common.js";
import { savedPlace } from "../place.js";
import type { SessionRoute } from "../route.js";
import { BlockView } from "./block.js";

export function Conversation({ route }: { route: SessionRoute }) {
  const { session, conversation, file, from, q } = route;
  const steps = useApi("steps", { session, conversation, file, from, offset: route.offset, q: file && q });
  const { target, offset = 0 } = steps.value ?? {};
  const list = useRef<HTMLOListElement>(null);
  useEffect(() => {
    if (target === undefined || savedPlace()) return;
    const step = list.current?.children[target - offset];
    if (target > 0) step?.scrollIntoView();
    step?.querySelector("mark")?.scrollIntoView({ block: "nearest" });
  }, [target, offset]);
  if (!steps.value) return <Pending of={steps} />;
  const page = steps.value;
  const { rows, conversations } = page;
  return (
    <div class="conversation">
      <RangePager bounds={page} />
      <Pager page={page} />
      {rows.length === 0 && <p class="empty">This session holds nothing current.</p>}
      <ol class="steps" ref={list}>
        {rows.map((block, position) => (
          <li
            key={offset + position}
            class={`step ${block.kind}${route.file && block.file === route.file ? " targeted" : ""}`}
            hidden={block.kind === "heading" && block.number === 1 && conversations === 1}
          >
            <BlockView block={block} source={{ session, from: page.from }} />
          </li>
        ))}
      </ol>
      <Pager page={page} />
    </div>
  );
}
