import { describeAccepted } from "../../../core/accepted.js";
import { isInstructionRole } from "../../../core/turn.js";
import { formatDuration } from "../../format.js";
import type { Block, Content, ToolBlock } from "../../wire.js";
import { apiUrl } from "../api.js";
import { Facts, FoldedCode } from "../common.js";
import { currentRoute, hrefTo } from "../route.js";
import { Marked, Text, visible } from "../text.js";

/** The session, and the start of the range that holds the block. */
type Source = { session: string; from: number };

type ContentsProps = { content: Content[]; source: Source; code?: boolean; lines?: number };

function Contents({ content, source, code, lines = 14 }: ContentsProps) {
  return content.map((part, position) => {
    if (part.type === "attachment")
      return (
        <p key={position} class="attachment">
          <Marked text={part.text} />
        </p>
      );
    if (part.type === "refusal") return <Failure key={position} text={`Refused: ${part.text}`} />;
    if (part.type !== "image")
      return <Text key={position} text={part.text} code={code || part.type === "json"} lines={lines} />;
    const url = apiUrl("image", { ...source, digest: part.digest });
    return (
      <a key={position} class="image" href={url} target="_blank" rel="noreferrer">
        <img src={url} alt={part.text} title={part.text} loading="lazy" />
      </a>
    );
  });
}

const Failure = ({ text }: { text?: string }) =>
  text ? (
    <p class="problem">
      <Marked text={text} />
    </p>
  ) : null;

const rawHref = ({ session }: Source, file?: string): string => hrefTo({ session, view: "recordings", file });

function Tool({ block, source }: { block: ToolBlock & { file?: string }; source: Source }) {
  const { name, tool, input, output, status, durationMs, file } = block;
  return (
    <div class={`card call ${status}`}>
      <header>
        <span class="mono">
          <Marked text={name} />
        </span>
        {tool !== "function" && <span class="badge">{tool}</span>}
        {status === "error" && <span class="badge miss">error</span>}
        {durationMs !== undefined && <a href={rawHref(source, file)}>{formatDuration(durationMs)}</a>}
      </header>
      <div>
        <h4 class="label">Input</h4>
        <Contents source={source} content={[input]} code />
      </div>
      <div>
        <h4 class="label">Result</h4>
        <Contents source={source} content={output} code />
        {output.length === 0 && (
          <p class="quiet">{status === "pending" ? "None was recorded." : "Not disclosed."}</p>
        )}
      </div>
    </div>
  );
}

/** What stands beside a block's label. */
function Said({ block, source }: { block: Exclude<Block, { kind: "heading" }>; source: Source }) {
  switch (block.kind) {
    case "instructions":
      return <Text text={block.text} lines={5} />;
    case "tools": {
      const names = (
        <span class="mono">
          <Marked text={block.names.join(", ")} />
        </span>
      );
      return (
        <FoldedCode summary={names} holds={block.descriptions.join("\n")} text={block.text} lines={100} />
      );
    }
    case "message":
      return (
        <div data-role={block.role}>
          <Contents source={source} content={block.content} lines={isInstructionRole(block.role) ? 5 : 40} />
        </div>
      );
    case "reasoning":
      return (
        <>
          {block.summary && <Text text={block.summary} lines={8} />}
          <Text text={block.text || (block.encrypted ? "Encrypted." : "Not disclosed.")} lines={8} />
        </>
      );
    case "tool":
      return <Tool source={source} block={block} />;
    case "note":
      if (!block.detail) return <Marked text={block.text} />;
      return <FoldedCode summary={<Marked text={block.text} />} holds={block.detail} text={block.detail} />;
    case "exchange":
      return (
        <>
          <a class="mono" href={rawHref(source, block.file)}>
            <Marked text={block.label} />
          </a>
          <Contents source={source} content={block.asked} lines={8} />
          <div class="quiet">
            <Contents source={source} content={block.answered} lines={8} />
          </div>
          <Failure text={block.problem} />
        </>
      );
    case "turn":
      return (
        <>
          <Failure text={block.problem} />
          <Facts
            of={[
              <a key="raw" href={rawHref(source, block.file)} title="The raw request and reply">
                Turn {block.number}
              </a>,
              ...block.facts.map(visible),
              block.traced && <span class="accepted">{visible(block.traced)}</span>,
              block.accepted && <span class="accepted">{visible(describeAccepted(block.accepted))}</span>,
            ]}
          />
        </>
      );
  }
}

const LABELS: Partial<Record<Block["kind"], string>> = {
  instructions: "Instructions",
  tools: "Tools",
  reasoning: "Reasoning",
  tool: "Tool",
  note: "Item",
};

export function BlockView({ block, source }: { block: Block; source: Source }) {
  if (block.kind === "heading") {
    const { number, text, facts } = block;
    const href = hrefTo({ ...source, conversation: number });
    const link = (
      <a href={href} data-list="items" aria-current={String(number) === currentRoute().conversation}>
        {text}
      </a>
    );
    return (
      <>
        <h2>{number ? link : text}</h2>
        <Facts of={facts} />
      </>
    );
  }
  const label = block.kind === "message" ? block.role : LABELS[block.kind];
  return (
    <>
      {label !== undefined && <h3 class="who">{visible(label)}</h3>}
      <div class="said">
        <Said block={block} source={source} />
      </div>
    </>
  );
}
