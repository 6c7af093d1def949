import type { ComponentChildren } from "preact";
import { formatDuration } from "../format.js";
import type { Content, Step, ToolStep } from "../wire.js";
import { apiUrl } from "./api.js";
import { Facts, Fold } from "./common.js";
import { hrefTo, type SessionRoute } from "./route.js";
import { Text, visible } from "./text.js";

interface Place {
  /** Of the step, in its session. */
  index: number;
  route: SessionRoute;
}

function Contents({
  content,
  code,
  lines = 14,
  index,
  route,
}: Place & { content: Content[]; code?: boolean; lines?: number }) {
  return content.map((part, position) => {
    if (part.type === "attachment")
      return (
        <p key={position} class="attachment">
          {visible(part.text)}
        </p>
      );
    if (part.type === "refusal")
      return (
        <p key={position} class="problem">
          Refused: {visible(part.text)}
        </p>
      );
    if (part.type !== "image") {
      const isCode = code || part.type === "json";
      return <Text key={position} text={part.text} code={isCode} lines={lines} />;
    }
    const source = apiUrl("image", { session: route.session, step: index, part: position });
    return (
      <a key={position} class="image" href={source} target="_blank" rel="noreferrer">
        <img src={source} alt={part.text} title={part.text} loading="lazy" />
      </a>
    );
  });
}

const Labelled = ({ label, children }: { label: string; children: ComponentChildren }) => (
  <>
    <h3 class="who">{visible(label)}</h3>
    <div class="said">{children}</div>
  </>
);

const rawHref = (session: string, file?: string): string => hrefTo({ session, view: "recordings", file });

function Tool({ step, ...place }: Place & { step: ToolStep & { file?: string } }) {
  const { name, tool, input, output, status, durationMs, file } = step;
  return (
    <div class={`card call ${status}`}>
      <header>
        <span class="mono">{visible(name)}</span>
        {tool !== "function" && <span class="badge">{tool}</span>}
        {status === "error" && <span class="badge miss">error</span>}
        {durationMs !== undefined && (
          <a href={rawHref(place.route.session, file)}>{formatDuration(durationMs)}</a>
        )}
      </header>
      <div>
        <h4 class="label">Input</h4>
        <Contents {...place} content={[input]} code />
      </div>
      <div>
        <h4 class="label">Result</h4>
        <Contents {...place} content={output} code />
        {output.length === 0 && (
          <p class="quiet">{status === "pending" ? "None was recorded." : "Not disclosed."}</p>
        )}
      </div>
    </div>
  );
}

export function StepView({ step, ...place }: Place & { step: Step }) {
  const { session, conversation } = place.route;
  switch (step.kind) {
    case "heading": {
      const number = step.number?.toString();
      const href = hrefTo({ session, conversation: number });
      const link = (
        <a href={href} data-list="items" aria-current={number === conversation}>
          {step.text}
        </a>
      );
      return (
        <>
          <h2>{number ? link : step.text}</h2>
          <Facts of={step.facts} />
        </>
      );
    }
    case "instructions":
      return (
        <Labelled label="Instructions">
          <Text text={step.text} lines={5} />
        </Labelled>
      );
    case "tools":
      return (
        <Labelled label="Tools">
          <Fold summary={<span class="mono">{visible(step.names.join(", "))}</span>}>
            <Text code text={step.text} lines={100} />
          </Fold>
        </Labelled>
      );
    case "message":
      return (
        <Labelled label={step.role}>
          <div data-role={step.role}>
            <Contents
              {...place}
              content={step.content}
              lines={/^(system|developer)$/.test(step.role) ? 5 : 40}
            />
          </div>
        </Labelled>
      );
    case "reasoning":
      return (
        <Labelled label="Reasoning">
          <Text text={step.text || (step.encrypted ? "Encrypted." : "Not disclosed.")} lines={8} />
        </Labelled>
      );
    case "tool":
      return (
        <Labelled label="Tool">
          <Tool {...place} step={step} />
        </Labelled>
      );
    case "note":
      return (
        <Labelled label="Item">
          {step.detail ? (
            <Fold summary={visible(step.text)}>
              <Text code text={step.detail} />
            </Fold>
          ) : (
            visible(step.text)
          )}
        </Labelled>
      );
    case "exchange":
      return (
        <div class="said">
          <a class="mono" href={rawHref(session, step.file)}>
            {visible(step.what)}
          </a>
          <span class="line">{visible(step.asked ?? "")}</span>
          <span class="line quiet">{visible(step.answered ?? "")}</span>
        </div>
      );
    case "turn":
      return (
        <div class="said">
          {step.problem && <p class="problem">{visible(step.problem)}</p>}
          <Facts
            of={[
              <a key="raw" href={rawHref(session, step.file)} title="The raw request and reply">
                Turn {step.number}
              </a>,
              ...step.facts.map(visible),
            ]}
          />
        </div>
      );
  }
}
