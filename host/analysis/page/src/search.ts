// Whether a row mentions a text, in any part that the page shows of it.

import type { Message, Row, Side, Texts, ToolUse } from "./data";

/** `sides` are those on show. */
export function mentioning(query: string, sides: number[]): (row: Row) => boolean {
  const pattern = new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
  const inText = (text?: string | null) => !!text && pattern.test(text);
  const inTexts = (texts?: Texts) => texts?.some(([, text]) => inText(text));
  const inCall = (call: ToolUse) => [call.name, call.arguments, call.result, call.error].some(inText);
  const inMessage = (message: Message) => inText(message.text) || message.calls?.some(inCall);
  const inSide = (side: Side | null) =>
    side &&
    (inText(side.output) ||
      inText(side.answer) ||
      side.scores.some((score) => inText(score.value) || inText(score.rationale) || inText(score.details)) ||
      side.chat?.some(inMessage) ||
      side.calls?.some(inCall) ||
      side.documents?.flat().some(inText) ||
      side.spans?.some((span) => inText(span.name) || inText(span.error) || inTexts(span.parts)));
  return (row) =>
    Boolean(
      inText(row.id) ||
      inText(row.session?.[0]) ||
      inTexts(row.inputs) ||
      inTexts(row.expectations) ||
      inTexts(row.tags) ||
      row.chat?.some(inMessage) ||
      sides.some((side) => inSide(row.sides[side])),
    );
}
