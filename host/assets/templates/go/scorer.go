package main

import (
	"strings"

	"scorebox"
)

func mentionsReference(row scorebox.Row) (any, error) {
	return strings.Contains(row["answer"].Text, row["expectations.expected_response"].Text), nil
}

func init() {
	scorebox.Register(scorebox.Plugin{
		Name:    "my-scorers",
		Version: "0.1.0",
		Scorers: []scorebox.Scorer{{
			Name:        "mentions_reference",
			Description: "True when the answer contains the expected response.",
			Needs:       []string{"answer", "expectations.expected_response"},
			Score:       mentionsReference,
		}},
	})
}

func main() {}
