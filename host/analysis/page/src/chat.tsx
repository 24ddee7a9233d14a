// Messages, tool calls, and conversations whose turns are rows.

import type { Message, Row, ToolUse } from "./data";
import { answerOf, questionOf, rowKey } from "./format";
import { Badge, Block, Details, Fields, Link } from "./parts";

/** How many turns before and after the open one are shown. */
const NEARBY_TURNS = 25;

export function Call({ call }: { call: ToolUse }) {
  const parts = Object.entries({ arguments: call.arguments, result: call.result, error: call.error });
  return (
    <div class="call">
      <p>
        <code>{call.name}</code> {call.error !== null && <Badge tone="bad">failed</Badge>}
      </p>
      <Fields pairs={parts.flatMap(([part, text]) => (text === null ? [] : [[part, <code>{text}</code>]]))} />
    </div>
  );
}

function MessageView({ message: { role, text, calls } }: { message: Message }) {
  if (role === "system") {
    return (
      <li class="system">
        <Details title="System prompt" text={text} />
      </li>
    );
  }
  return (
    <li class={role}>
      <small>{role}</small>
      {role === "tool" ? <Block text={text} /> : <p class="text">{text}</p>}
      {calls?.map((call) => (
        <Call call={call} />
      ))}
    </li>
  );
}

export const Chat = ({ messages }: { messages: Message[] }) => (
  <ol class="chat">
    {messages.map((message) => (
      <MessageView message={message} />
    ))}
  </ol>
);

/** The rows of the conversation of `row`, in time order. */
export function turnsOf(row: Row, rows: Row[]): Row[] {
  const isTurn = (other: Row) => other.session?.[0] === row.session?.[0] && other.repeat === row.repeat;
  return row.session
    ? rows.filter(isTurn).sort((left, right) => (left.session?.[1] ?? 0) - (right.session?.[1] ?? 0))
    : [];
}

export function Conversation(props: { row: Row; turns: Row[]; side: number; moveTo(row: Row): void }) {
  const { row, turns, side, moveTo } = props;
  const first = Math.max(0, turns.indexOf(row) - NEARBY_TURNS);
  return (
    <ol class="chat conversation">
      {turns.slice(first, turns.indexOf(row) + NEARBY_TURNS + 1).map((turn, place) => {
        const failed = turn.sides[side]?.scores.filter((score) => score.passed === false) ?? [];
        return (
          <>
            <li class="user">
              <small>
                Turn {first + place + 1} of {turns.length} ·{" "}
                {turn === row ? "this row" : <Link onClick={() => moveTo(turn)}>row {rowKey(turn)}</Link>}
              </small>
              <p class="text">{questionOf(turn)}</p>
            </li>
            <li class={turn === row ? "assistant open" : "assistant"}>
              <p class="text">{answerOf(turn.sides[side]) || "No output"}</p>
              {failed.map((score) => (
                <Badge tone="bad">{score.name}</Badge>
              ))}
            </li>
          </>
        );
      })}
    </ol>
  );
}
