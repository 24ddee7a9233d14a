// Package scorebox makes a Go program a scorebox plugin. Call [Register] from an init function, leave main empty,
// and run `scorebox build` on the module's folder. Scorers are plain functions, so `go test` can call them.
package scorebox

import (
	"encoding/json"
	"fmt"
)

// Plugin is a set of scorers.
type Plugin struct {
	Name        string   `json:"name"`
	Version     string   `json:"version,omitempty"`
	Description string   `json:"description,omitempty"`
	License     string   `json:"license,omitempty"`
	Scorers     []Scorer `json:"-"`
}

// Scorer judges rows.
type Scorer struct {
	Name        string
	Description string
	// Needs lists the fields that it reads, such as "answer" or "expectations.expected_response". With a final "?",
	// a row may lack it. A scorer that needs "turns" or "session" is called once per conversation.
	Needs []string
	// Config points to a struct of defaults, into which the user's config is decoded before the first row.
	Config any
	// LLM says that it calls [Chat] or [Embed].
	LLM bool
	// HTTP lists the origins that it calls with [Fetch].
	HTTP []string
	// Score returns a bool, a number, a string, a [Feedback] or a slice of them, or nil to skip the row.
	Score func(row Row) (any, error)
}

// Row holds the fields that the scorer needs, under names such as "answer" and "inputs.question".
type Row map[string]Value

// Value is a string, or JSON text for anything else.
type Value struct {
	Text   string
	IsJSON bool
}

// Decode stores the value in target, as [json.Unmarshal] does.
func (value Value) Decode(target any) error {
	encoded := []byte(value.Text)
	if !value.IsJSON {
		encoded, _ = json.Marshal(value.Text)
	}
	return json.Unmarshal(encoded, target)
}

// Feedback is a value with more said about it.
type Feedback struct {
	// Name is by default the scorer's.
	Name      string
	Value     any
	Rationale string
	Metadata  map[string]any
	// Err makes this feedback an error, while the others of the call stand.
	Err error
}

// Failure is an error with a code of your choice, in capitals. Any other error becomes SCORER_ERROR.
type Failure struct {
	Code, Message, Details string
}

func (failure *Failure) Error() string { return fmt.Sprintf("%s: %s", failure.Code, failure.Message) }

// Register names the program's scorers.
func Register(plugin Plugin) { registered = plugin }

// Message is one part of a prompt. Its role is "system", "user" or "assistant".
type Message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// ChatRequest is a prompt for the model that the user chose.
type ChatRequest struct {
	Messages []Message `json:"messages"`
	// ResponseSchema is a JSON Schema that the reply's content is to follow.
	ResponseSchema any      `json:"response_schema,omitempty"`
	Temperature    *float64 `json:"temperature,omitempty"`
	MaxTokens      int      `json:"max_tokens,omitempty"`
}

// ChatReply is what the model said. The reason is "stop", "length" or "filtered".
type ChatReply struct {
	Content      string `json:"content"`
	FinishReason string `json:"finish_reason"`
}

// Chat asks the model. It needs the llm grant.
func Chat(request ChatRequest) (ChatReply, error) { return ask[ChatReply](chat, request) }

// Embed gets a vector for each text from the model. It needs the llm grant.
func Embed(texts ...string) ([][]float64, error) {
	reply, err := ask[struct{ Embeddings [][]float64 }](embed, map[string][]string{"texts": append([]string{}, texts...)})
	return reply.Embeddings, err
}

// Request is an HTTP request with a text body.
type Request struct {
	URL     string            `json:"url"`
	Method  string            `json:"method,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	Body    string            `json:"body,omitempty"`
}

// Response is the reply to a [Request]. A redirect is returned, not followed.
type Response struct {
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers"`
	Body    string            `json:"body"`
}

// Fetch sends one request. It needs the http grant for the origin.
func Fetch(request Request) (Response, error) { return ask[Response](fetch, request) }

// The sandbox replaces these.
var chat, embed, fetch, runCode = unavailable, unavailable, unavailable, unavailable

func unavailable(string) (string, error) {
	return "", &Failure{Code: "DENIED", Message: "the host's functions work only inside scorebox"}
}

func ask[Reply any](host func(string) (string, error), request any) (reply Reply, err error) {
	encoded, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	answer, err := host(string(encoded))
	if err != nil {
		return reply, err
	}
	err = json.Unmarshal([]byte(answer), &reply)
	return reply, err
}

var registered Plugin
