package main

import (
	"strings"

	"scorebox"
)

const answer, expected = "answer", "expectations.expected_response"

func exactMatch(row scorebox.Row) (any, error) {
	return lower(strings.TrimSpace(row[answer].Text)) == lower(strings.TrimSpace(row[expected].Text)), nil
}

func tokenOverlap(row scorebox.Row) (any, error) {
	// Each word has a bit for each text that it is in.
	seen := map[string]int{}
	for side, field := range []string{answer, expected} {
		for word := range strings.FieldsSeq(lower(row[field].Text)) {
			seen[word] |= 1 << side
		}
	}
	if len(seen) == 0 {
		return 1.0, nil
	}
	shared := 0
	for _, sides := range seen {
		if sides == 0b11 {
			shared++
		}
	}
	return float64(shared) / float64(len(seen)), nil
}

func init() {
	scorebox.Register(scorebox.Plugin{
		Name: "languages-go",
		Scorers: []scorebox.Scorer{{
			Name:        "exact_match_go",
			Description: "True when the answer is the expected response, but for case and surrounding space.",
			Needs:       []string{answer, expected},
			Score:       exactMatch,
		}, {
			Name:        "token_overlap_go",
			Description: "The share of all distinct words that both the answer and the expected response have.",
			Needs:       []string{answer, expected},
			Score:       tokenOverlap,
		}},
	})
}

func main() {}
