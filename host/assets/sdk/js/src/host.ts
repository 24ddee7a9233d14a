/** Calls out of the sandbox. Each needs its capability declared by the entry and granted by the user. */

import type { Json, JsonObject } from "./fields";

/** An error with a code of your choice, in capitals. Any other exception becomes `SCORER_ERROR`. */
export class Failure extends Error {
  override name = "Failure";
  code: string;
  /** Long evidence, such as a raw reply. */
  details: string | undefined;

  constructor(code: string, message: string, details?: string) {
    super(message);
    this.code = code;
    this.details = details;
  }
}

/** JSON in, JSON out. The sandbox fills these in; a unit test may put fakes here. */
export const host: Record<"chat" | "embed" | "fetch" | "runCode", (request: string) => string> = {
  chat: unavailable,
  embed: unavailable,
  fetch: unavailable,
  runCode: unavailable,
};

function unavailable(): never {
  throw new Failure("DENIED", "the host's functions work only inside scorebox");
}

/** A call of a tool that the model asks for. */
export interface ToolRequest {
  id: string;
  name: string;
  /** An object, or the model's text if that is not JSON. */
  arguments: Json;
}

export interface Message {
  role: "system" | "user" | "assistant" | "tool";
  content: string;
  /** For a user's message: `data:` URLs. */
  images?: string[];
  tool_calls?: ToolRequest[];
  /** The call whose result this is. */
  tool_call_id?: string;
}

export interface ChatOptions {
  /** A JSON Schema that the reply's content is to follow. */
  response_schema?: JsonObject;
  temperature?: number;
  max_tokens?: number;
  top_p?: number;
  stop?: string[];
  tools?: { name: string; description?: string; parameters?: JsonObject }[];
  /** `auto`, `none`, `required` or the name of the tool to call. */
  tool_choice?: string;
}

export interface ChatReply {
  content: string;
  tool_calls?: ToolRequest[];
  finish_reason: "stop" | "length" | "filtered";
  usage: { input_tokens: number; output_tokens: number };
}

/** Asks the model that the user chose. A string is one user message. */
export async function chat(prompt: string | Message[], options: ChatOptions = {}): Promise<ChatReply> {
  const messages = typeof prompt === "string" ? [{ role: "user", content: prompt }] : prompt;
  return JSON.parse(host.chat(JSON.stringify({ ...options, messages })));
}

/** Gets a vector for each text from the model that the user chose, or from a `model` among the entry's own. */
export async function embed(texts: string[], options: { model?: string } = {}): Promise<number[][]> {
  return JSON.parse(host.embed(JSON.stringify({ ...options, texts }))).embeddings;
}

export interface FetchOptions {
  method?: string;
  headers?: Record<string, string>;
  body?: string;
}

export interface FetchResponse {
  status: number;
  ok: boolean;
  headers: { get(name: string): string | null };
  text(): Promise<string>;
  json<T = Json>(): Promise<T>;
}

/** Sends one HTTP request, like the web's `fetch` with text bodies. A redirect is returned, not followed. */
export async function fetch(url: string | { href: string }, options: FetchOptions = {}): Promise<FetchResponse> {
  const { method = "GET", headers, body } = options;
  const request = { url: typeof url === "string" ? url : url.href, method: method.toUpperCase(), headers, body };
  const reply: { status: number; headers: Record<string, string>; body: string } = JSON.parse(
    host.fetch(JSON.stringify(request)),
  );
  const received = new Map(Object.entries(reply.headers));
  return {
    status: reply.status,
    ok: reply.status >= 200 && reply.status < 300,
    headers: { get: (name) => received.get(name.toLowerCase()) ?? null },
    text: async () => reply.body,
    json: async () => JSON.parse(reply.body),
  };
}
