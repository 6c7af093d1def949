import type { ComponentChildren } from "preact";
import { describeAccepted } from "../../../core/accepted.js";
import { formatDuration } from "../../format.js";
import type { Block, Content, ToolBlock } from "../../wire.js";
import { apiUrl } from "../api.js";
import { Facts, Fold } from "../common.js";
import { hrefTo, type SessionRoute } from "../route.js";
import { Marked, Text, visible } from "../text.js";

interface RouteProps {
  /** Its `from` is that of the block's range. */
  route: SessionRoute;
}

function Contents({
  content,
  code,
  lines = 14,
  route,
}: RouteProps & { content: Content[]; code?: boolean; lines?: number }) {
  return content.map((part, position) => {
    if (part.type === "attachment")
      return (
        <p key={position} class="attachment">
          <Marked text={part.text} />
        </p>
      );
    if (part.type === "refusal")
      return (
        <p key={position} class="problem">
          Refused: <Marked text={part.text} />
        </p>
      );
    if (part.type !== "image") {
      const isCode = code || part.type === "json";
      return <Text key={position} text={part.text} code={isCode} lines={lines} />;
    }
    const source = apiUrl("image", { session: route.session, from: route.from, digest: part.digest });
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

const Failure = ({ text }: { text?: string }) =>
  text ? (
    <p class="problem">
      <Marked text={text} />
    </p>
  ) : null;

const rawHref = (session: string, file?: string): string => hrefTo({ session, view: "recordings", file });

function Tool({ block, ...place }: RouteProps & { block: ToolBlock & { file?: string } }) {
  const { name, tool, input, output, status, durationMs, file } = block;
  return (
    <div class={`card call ${status}`}>
      <header>
        <span class="mono">
          <Marked text={name} />
        </span>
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

export function BlockView({ block, ...place }: RouteProps & { block: Block }) {
  const { session, conversation, from } = place.route;
  switch (block.kind) {
    case "heading": {
      const number = block.number?.toString();
      const href = hrefTo({ session, from, conversation: number });
      const link = (
        <a href={href} data-list="items" aria-current={number === conversation}>
          {block.text}
        </a>
      );
      return (
        <>
          <h2>{number ? link : block.text}</h2>
          <Facts of={block.facts} />
        </>
      );
    }
    case "instructions":
      return (
        <Labelled label="Instructions">
          <Text text={block.text} lines={5} />
        </Labelled>
      );
    case "tools":
      return (
        <Labelled label="Tools">
          <Fold
            holds={block.descriptions.join("\n")}
            summary={
              <span class="mono">
                <Marked text={block.names.join(", ")} />
              </span>
            }
          >
            <Text code text={block.text} lines={100} />
          </Fold>
        </Labelled>
      );
    case "message":
      return (
        <Labelled label={block.role}>
          <div data-role={block.role}>
            <Contents
              {...place}
              content={block.content}
              lines={/^(system|developer)$/.test(block.role) ? 5 : 40}
            />
          </div>
        </Labelled>
      );
    case "reasoning":
      return (
        <Labelled label="Reasoning">
          {block.summary && <Text text={block.summary} lines={8} />}
          <Text text={block.text || (block.encrypted ? "Encrypted." : "Not disclosed.")} lines={8} />
        </Labelled>
      );
    case "tool":
      return (
        <Labelled label="Tool">
          <Tool {...place} block={block} />
        </Labelled>
      );
    case "note":
      return (
        <Labelled label="Item">
          {block.detail ? (
            <Fold summary={<Marked text={block.text} />} holds={block.detail}>
              <Text code text={block.detail} />
            </Fold>
          ) : (
            <Marked text={block.text} />
          )}
        </Labelled>
      );
    case "exchange":
      return (
        <div class="said">
          <a class="mono" href={rawHref(session, block.file)}>
            <Marked text={block.label} />
          </a>
          <Contents {...place} content={block.asked} lines={8} />
          <div class="quiet">
            <Contents {...place} content={block.answered} lines={8} />
          </div>
          <Failure text={block.problem} />
        </div>
      );
    case "turn":
      return (
        <div class="said">
          <Failure text={block.problem} />
          <Facts
            of={[
              <a key="raw" href={rawHref(session, block.file)} title="The raw request and reply">
                Turn {block.number}
              </a>,
              ...block.facts.map(visible),
              block.traced && <span class="accepted">{visible(block.traced)}</span>,
              block.accepted && <span class="accepted">{visible(describeAccepted(block.accepted))}</span>,
            ]}
          />
        </div>
      );
  }
}
