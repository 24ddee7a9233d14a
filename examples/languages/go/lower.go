package main

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// lower is strings.ToLower with the two rules of Unicode that it leaves out: İ keeps its dot, and Σ is ς at the end
// of a word.
func lower(text string) string {
	if !strings.ContainsAny(text, "İΣ") {
		return strings.ToLower(text)
	}
	var lowered strings.Builder
	for at, letter := range text {
		switch {
		case letter == 'İ':
			lowered.WriteString("i\u0307")
		case letter == 'Σ' && endsWord(text[:at], text[at+len("Σ"):]):
			lowered.WriteRune('ς')
		default:
			lowered.WriteRune(unicode.ToLower(letter))
		}
	}
	return lowered.String()
}

func endsWord(before, after string) bool {
	previous, _ := utf8.DecodeLastRuneInString(strings.TrimRightFunc(before, isIgnorable))
	next, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(after, isIgnorable))
	return isCased(previous) && !isCased(next)
}

func isCased(letter rune) bool {
	return unicode.In(letter, unicode.Upper, unicode.Lower, unicode.Title, unicode.Other_Uppercase, unicode.Other_Lowercase)
}

func isIgnorable(letter rune) bool {
	return unicode.In(letter, unicode.Mn, unicode.Me, unicode.Cf, unicode.Lm, unicode.Sk) || strings.ContainsRune("'.:·‘’", letter)
}
