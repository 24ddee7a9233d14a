// Uses every part of the Go SDK.
package main

import "scorebox"

var config = struct {
	Limit int `json:"limit"`
}{1}

func kinds(row scorebox.Row) (any, error) {
	var question string
	if err := row["inputs.question"].Decode(&question); err != nil {
		return nil, err
	}
	switch question {
	case "skip":
		return nil, nil
	case "fail":
		return nil, &scorebox.Failure{Code: "BAD_ROW", Message: "It asked to fail."}
	case "crash":
		panic("asked to")
	}
	_, hasNote := row["expectations.note"]
	return []scorebox.Feedback{
		{Name: "is_json", Value: row["outputs"].IsJSON},
		{Name: "has_note", Value: hasNote},
		{Name: "whole", Value: -3, Metadata: map[string]any{"unit": "steps"}},
		{Name: "share", Value: 0.25, Rationale: "A quarter."},
		{Name: "question", Value: question},
		{Name: "limit", Value: config.Limit},
	}, nil
}

func asks(row scorebox.Row) (any, error) {
	messages := []scorebox.Message{{Role: "user", Content: row["answer"].Text}}
	reply, err := scorebox.Chat(scorebox.ChatRequest{Messages: messages})
	return scorebox.Feedback{Value: true, Rationale: reply.Content}, err
}

func fetches(row scorebox.Row) (any, error) {
	response, err := scorebox.Fetch(scorebox.Request{URL: row["answer"].Text})
	return scorebox.Feedback{Value: true, Rationale: response.Body}, err
}

func runs(row scorebox.Row) (any, error) {
	code, err := scorebox.RunCode(scorebox.Code{Language: "python", Source: row["answer"].Text})
	if err != nil {
		return nil, err
	}
	called, err := code.Call("f", 2)
	return scorebox.Feedback{Value: called.Error == nil, Rationale: called.Value.(string)}, err
}

func init() {
	scorebox.Register(scorebox.Plugin{Name: "probe", Scorers: []scorebox.Scorer{
		{
			Name:        "kinds",
			Description: "Says \"what\"\tit saw.",
			Needs:       []string{"inputs.question", "outputs", "expectations.note?"},
			Config:      &config,
			Score:       kinds,
		},
		{Name: "runs", Needs: []string{"answer"}, Score: runs},
		{Name: "asks", Needs: []string{"answer"}, LLM: true, Score: asks},
		{Name: "fetches", Needs: []string{"answer"}, HTTP: []string{"*"}, Score: fetches},
	}})
}

func main() {}
