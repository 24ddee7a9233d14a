package main

import (
	"strings"
	"unicode"

	"scorebox"
)

const answer, expected = "answer", "expectations.expected_response"

// isSpace knows white space as the built-ins and Python see it.
func isSpace(letter rune) bool { return unicode.IsSpace(letter) || (letter >= 0x1c && letter <= 0x1f) }

func exactMatch(row scorebox.Row) (any, error) {
	return lower(strings.TrimFunc(row[answer].Text, isSpace)) == lower(strings.TrimFunc(row[expected].Text, isSpace)), nil
}

func tokenOverlap(row scorebox.Row) (any, error) {
	// Each word has a bit for each text that it is in.
	seen := map[string]int{}
	for side, field := range []string{answer, expected} {
		for word := range strings.FieldsFuncSeq(lower(row[field].Text), isSpace) {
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
