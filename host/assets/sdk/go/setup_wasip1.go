package scorebox

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

type object = map[string]any

var active Scorer

func describe() string {
	entries := []object{}
	for _, scorer := range registered.Scorers {
		entries = append(entries, object{
			"name":         scorer.Name,
			"description":  scorer.Description,
			"config":       schemaOf(scorer.Config),
			"capabilities": object{"llm": scorer.LLM, "http": append([]string{}, scorer.HTTP...)},
		})
	}
	return encode(struct {
		Plugin
		Entries []object `json:"entries"`
	}{registered, entries})
}

// schemaOf lists a config's keys and defaults. Their types are checked when it is decoded.
func schemaOf(config any) object {
	var defaults object
	if err := json.Unmarshal([]byte(encode(config)), &defaults); err != nil {
		panic("a scorer's Config must point to a struct")
	}
	properties := object{}
	for key, value := range defaults {
		properties[key] = object{"default": value}
	}
	return object{"type": "object", "properties": properties}
}

func configure(name, config string) (plan string, err error) {
	index := slices.IndexFunc(registered.Scorers, func(scorer Scorer) bool { return scorer.Name == name })
	if index < 0 {
		return "", fmt.Errorf("no scorer is registered as %q", name)
	}
	active = registered.Scorers[index]
	if active.Config != nil {
		if err := json.Unmarshal([]byte(config), active.Config); err != nil {
			return "", err
		}
	}
	needs, scope := []object{}, "row"
	for _, need := range active.Needs {
		field, optional := strings.CutSuffix(need, "?")
		needs = append(needs, object{"field": field, "required": !optional})
		if field == "turns" || field == "session" {
			scope = "session"
		}
	}
	return encode(object{"needs": needs, "scope": scope, "dynamic": true}), nil
}

func encode(value any) string {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(encoded)
}
