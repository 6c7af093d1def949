import { formatUsd } from "../../../core/dollars.js";
import { formatPercent, type Standing } from "../../../evals/results.js";

const across = (share: number): string => `${share * 100}%`;

/** From 0 to 100%, with a mark at the half, which under a judge is level with the ground truth. */
export const IntervalBar = ({ standing: { winRate, interval } }: { standing: Standing }) =>
  winRate === null || !interval ? null : (
    <svg class="interval" role="img" aria-label={interval.map(formatPercent).join(" to ")}>
      <line class="axis" x1="0" x2="100%" y1="50%" y2="50%" />
      {[0, 0.5, 1].map((tick) => (
        <line key={tick} class="axis" x1={across(tick)} x2={across(tick)} y1="15%" y2="85%" />
      ))}
      <line class="reach" x1={across(interval[0])} x2={across(interval[1])} y1="50%" y2="50%" />
      <circle cx={across(winRate)} cy="50%" r="5" />
    </svg>
  );

const [LEFT, RIGHT, TOP, BOTTOM] = [40, 280, 12, 150];

const RADIUS = 9;

interface Spot {
  x: number;
  y: number;
}

/** Gives each point a place for its marker: the point itself, or else the nearest that no earlier marker covers. */
function withMarkers<Point extends Spot>(points: Point[]): (Point & { marker: Spot })[] {
  const markers: Spot[] = [];
  const isFree = ({ x, y }: Spot): boolean =>
    x >= LEFT &&
    x <= RIGHT &&
    y >= TOP &&
    y <= BOTTOM &&
    markers.every((marker) => Math.hypot(marker.x - x, marker.y - y) > 2 * RADIUS);
  const offsets = Array.from({ length: 13 }, (_, index) => (index - 6) * (2 * RADIUS + 3));
  const moves = offsets
    .flatMap((x) => offsets.map((y) => ({ x, y })))
    // A move sideways comes first, since it keeps the win rate true.
    .sort((a, b) => Math.hypot(a.x, 3 * a.y) - Math.hypot(b.x, 3 * b.y));
  return points.map((point) => {
    const marker = moves.map(({ x, y }) => ({ x: point.x + x, y: point.y + y })).find(isFree) ?? point;
    markers.push(marker);
    return { ...point, marker };
  });
}

/** Each point bears its model's place in the table. A marker that had to make room has a line to its point. */
export function CostChart({ models }: { models: Standing[] }) {
  const points = models.flatMap(({ model, costUsd, winRate, interval }, index) =>
    costUsd === undefined || winRate === null || !interval
      ? []
      : { model, costUsd, winRate, interval, place: index + 1 },
  );
  if (points.length === 0) return null;
  const dearest = Math.max(...points.map(({ costUsd }) => costUsd));
  const x = (usd: number): number => LEFT + (dearest ? usd / dearest : 0) * (RIGHT - LEFT - 16);
  const y = (share: number): number => BOTTOM - share * (BOTTOM - TOP);
  const placed = withMarkers(points.map((point) => ({ ...point, x: x(point.costUsd), y: y(point.winRate) })));
  return (
    <figure class="cost-chart">
      <figcaption class="quiet small">
        Win rate against cost{points.length < models.length && ", where both are known"}
      </figcaption>
      <svg viewBox="0 0 290 174" role="img" aria-label="Win rate against cost">
        {[0, 0.5, 1].map((tick) => (
          <g key={tick}>
            <line class="axis" x1={LEFT} x2={RIGHT} y1={y(tick)} y2={y(tick)} />
            <text x={LEFT - 6} y={y(tick) + 4} text-anchor="end">
              {tick * 100}%
            </text>
          </g>
        ))}
        {[...new Set([0, dearest / 2, dearest])].map((usd) => (
          <text key={usd} x={x(usd)} y={BOTTOM + 18} text-anchor="middle">
            {formatUsd(usd)}
          </text>
        ))}
        {placed.map(({ model, interval, marker, ...at }) => (
          <g key={model}>
            <line class="reach" x1={at.x} x2={at.x} y1={y(interval[0])} y2={y(interval[1])} />
            <line class="leader" x1={at.x} y1={at.y} x2={marker.x} y2={marker.y} />
          </g>
        ))}
        {placed.map(({ model, costUsd, winRate, place, marker }) => (
          <g key={model} class="point" transform={`translate(${marker.x} ${marker.y})`}>
            <title>{`${model}: ${formatPercent(winRate)} for ${formatUsd(costUsd)}`}</title>
            <circle r={RADIUS} />
            <text y="4" text-anchor="middle">
              {place}
            </text>
          </g>
        ))}
      </svg>
    </figure>
  );
}
