// One row in full: what was asked and expected, and then what each run made of it.

import type { ComponentChildren } from "preact";
import { jumpTo } from "./address";
import { Call, Chat, Conversation, turnsOf } from "./chat";
import type { Interval, Row, Score, Side, Span, Texts } from "./data";
import { number } from "./format";
import { Badge, Block, Details, Fields, Link, ScoreBadge, Track } from "./parts";
import { RunName } from "./ranking";

const MAX_INDENT = 12;

/** Such a text scrolls by itself, or it would push the output off the screen. */
const isLong = (text: string) => text.length > 1200 || text.split("\n").length > 10;

const Part = ({ title, children }: { title: ComponentChildren; children: ComponentChildren }) => (
  <>
    <h3>{title}</h3>
    {children}
  </>
);

const TextsPart = ({ title, texts }: { title: string; texts?: Texts }) =>
  texts?.length ? (
    <Part title={title}>
      <Fields pairs={texts.map(([name, text]) => [name, isLong(text) ? <Block text={text} /> : text])} />
    </Part>
  ) : null;

function SpanTree({ spans }: { spans: Span[] }) {
  const whole = spans.reduce<Interval>(
    ([least, most], { start, end }) => [Math.min(least, start), Math.max(most, end)],
    [Infinity, -Infinity],
  );
  const line = ({ name, kind, depth, start, end, error, parts }: Span) => {
    const tone = error === undefined ? "" : "bad";
    const shown: Texts = error ? [["error", error], ...parts] : parts;
    return (
      <details open={Boolean(error)} style={{ "--depth": `${Math.min(depth, MAX_INDENT)}` }}>
        <summary>
          <span class="name">{name}</span>
          <Badge tone={tone}>{kind}</Badge>
          <small>{number(Math.round(10 * (end - start)) / 10, "ms")}</small>
          <Track stretch={[start, end]} point={start} scale={whole} tone={tone} />
        </summary>
        <Fields pairs={shown.map(([part, text]) => [part, <Block text={text} />])} />
      </details>
    );
  };
  return <div class="spans">{spans.map(line)}</div>;
}

const ScoreView = ({ score }: { score: Score }) => (
  <>
    {score.kind === "structured" ? <Block text={score.value} /> : <ScoreBadge score={score} />}
    {score.kind === "verdict" && score.passed !== undefined && <small> ({score.value})</small>}
    {score.rationale && <p>{score.rationale}</p>}
    <Details text={score.details} />
  </>
);

function SideView({ side }: { side: Side }) {
  const { output, answer, scores, chat, documents, calls, spans } = side;
  return (
    <>
      <p class={output === null ? "text output quiet" : "text output"} tabIndex={0}>
        {answer ?? output ?? "No output"}
      </p>
      {answer !== undefined && <Details title="The whole output" text={output} />}
      {scores.length > 0 && <Fields pairs={scores.map((score) => [score.name, <ScoreView score={score} />])} />}
      <TextsPart title="This run's reference, which differs" texts={side.expectations} />
      {chat && (
        <Part title="Conversation">
          <Chat messages={chat} />
        </Part>
      )}
      <TextsPart title="Documents" texts={documents} />
      {calls && !chat && (
        <Part title="Tool calls">
          {calls.map((call) => (
            <Call call={call} />
          ))}
        </Part>
      )}
      {spans && (
        <Part title="Trace">
          <SpanTree spans={spans} />
        </Part>
      )}
    </>
  );
}

export function RowView({
  row,
  rows,
  sides,
  moveTo,
}: {
  row: Row;
  rows: Row[];
  sides: number[];
  moveTo(row: Row): void;
}) {
  const turns = turnsOf(row, rows);
  const session = row.session?.[0];
  return (
    <>
      <TextsPart title="Inputs" texts={row.inputs} />
      {row.chat && (
        <Part title="Messages">
          <Chat messages={row.chat} />
        </Part>
      )}
      <TextsPart title="Expectations" texts={row.expectations} />
      <div class="sides">
        {sides.map((place) => {
          const side = row.sides[place];
          return (
            <div>
              <Part title={sides.length > 1 ? <RunName run={place} /> : "Output"}>
                {side ? <SideView side={side} /> : <p class="quiet">No row pairs with this one.</p>}
              </Part>
              {turns.length > 1 && (
                <Part
                  title={
                    <>
                      Conversation <Link onClick={() => jumpTo({ session })}>{session}</Link>
                    </>
                  }
                >
                  <Conversation row={row} turns={turns} side={place} moveTo={moveTo} />
                </Part>
              )}
            </div>
          );
        })}
      </div>
      <TextsPart title="Tags" texts={row.tags} />
    </>
  );
}
