/** What a scorer can read of a row. Names are those of the plugin interface. */

export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

export interface Span {
  id: string;
  parent: string | null;
  name: string;
  /** Such as `TOOL`, `RETRIEVER` or `CHAT_MODEL`. */
  type: string;
  /** Nanoseconds from the trace's `start_ms`. */
  start_ns: number;
  end_ns: number | null;
  status: "UNSET" | "OK" | "ERROR";
  status_message: string;
  inputs: Json;
  outputs: Json;
  attributes: JsonObject;
  events: { name: string; time_ns: number; attributes: JsonObject }[];
}

export interface Trace {
  id: string;
  state: "OK" | "ERROR" | "IN_PROGRESS";
  start_ms: number;
  duration_ms: number | null;
  session: string | null;
  metadata: Record<string, string>;
  tags: Record<string, string>;
  assessments: JsonObject[];
  spans: Span[];
}

export interface Retrieval {
  span_id: string;
  query: string | null;
  documents: { text: string; id: string | null; uri: string | null; metadata: Json }[];
}

export interface ToolCall {
  span_id: string;
  name: string;
  arguments: Json;
  result: Json;
  error: string | null;
}

export interface TraceSummary {
  duration_ms: number | null;
  state: Trace["state"];
  spans: number;
  usage: { input_tokens: number; output_tokens: number; total_tokens: number; cost: number | null } | null;
  errors: { span_id: string; name: string; message: string }[];
}

export interface Turn {
  user: string | null;
  assistant: string | null;
  tool_calls: ToolCall[];
  duration_ms: number | null;
  error: string | null;
}

export interface Fields {
  inputs: JsonObject;
  outputs: Json;
  expectations: JsonObject;
  tags: JsonObject;
  /** The text of the answer, whatever shape the output has. */
  answer: string;
  output_text: string;
  input_text: string;
  trace: Trace;
  retrievals: Retrieval[];
  tool_calls: ToolCall[];
  tools: Json[];
  trace_summary: TraceSummary;
  /** A conversation's traces. A scorer that needs them is called once per conversation. */
  session: Trace[];
  /** A conversation's turns. A scorer that needs them is called once per conversation. */
  turns: Turn[];
}

/** A field to copy into the sandbox. With a final `?`, a row may lack it. */
export type Need = keyof Fields | `${keyof Fields}?` | `${"inputs" | "expectations"}.${string}`;

type Keys<Part extends string, N> = N extends `${Part}.${infer Key}` ? Key : never;
type Keyed<Part extends string, N> = [Keys<Part, N>] extends [never]
  ? unknown
  : Record<
      Part,
      { [Key in Exclude<Keys<Part, N>, `${string}?`>]: Json } & {
        [Key in Keys<Part, N> as Key extends `${infer Name}?` ? Name : never]?: Json;
      }
    >;

/** A row with just the fields `N`. */
export type Row<N extends Need> = Pick<Fields, N & keyof Fields> & {
  [Name in keyof Fields as `${Name}?` extends N ? Name : never]?: Fields[Name];
} & Keyed<"inputs", N> &
  Keyed<"expectations", N>;
