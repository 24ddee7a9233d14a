package scorebox

// The `scorer` world of scorebox.wit. The structs below have the layout of its types in the canonical ABI.

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"runtime/debug"
	"strings"
	"sync"
	"unsafe"
)

// slice is a string or a list.
type slice struct{ address, length uint32 }

// tagged is a `value` or an `option<string>`. Only the lowest byte of a tag is defined.
type tagged struct {
	tag  uint32
	text slice
}

type field struct {
	name  slice
	value tagged
}

// payload is a `failure`, the largest case of both `result` and `outcome`. The other cases lie in `first`.
type payload struct {
	first, message slice
	details        tagged
}

type result struct {
	tag uint32
	payload
}

type feedback struct {
	name             tagged
	_, tag, _        uint32
	payload          payload
	_                uint32
	rationale, extra tagged
}

// The tags of `outcome`.
const (
	boolean = iota
	integer
	number
	label
	structured
	failed
)

// The host reads these after the call has returned, so they are kept from the collector until the next.
var (
	reply    result
	retained []unsafe.Pointer
)

func view[Item any](list slice) []Item {
	return unsafe.Slice((*Item)(unsafe.Add(nil, list.address)), list.length)
}

func lift(text slice) string { return string(view[byte](text)) }

func liftValue(value tagged) Value { return Value{lift(value.text), uint8(value.tag) == 1} }

func retain(data unsafe.Pointer, length int) slice {
	retained = append(retained, data)
	return slice{uint32(uintptr(data)), uint32(length)}
}

func lower(text string) slice {
	text = strings.ToValidUTF8(text, "\uFFFD")
	return retain(unsafe.Pointer(unsafe.StringData(text)), len(text))
}

func lowerOptional(text string) tagged {
	if text == "" {
		return tagged{}
	}
	return tagged{1, lower(text)}
}

func lowerFailure(err error) payload {
	failure := &Failure{Code: "SCORER_ERROR", Message: err.Error()}
	errors.As(err, &failure)
	return payload{lower(failure.Code), lower(failure.Message), lowerOptional(failure.Details)}
}

func lowerOutcome(given Feedback) (uint32, payload) {
	if given.Err != nil {
		return failed, lowerFailure(given.Err)
	}
	bits := func(bits uint64) payload { return payload{first: slice{uint32(bits), uint32(bits >> 32)}} }
	switch value := reflect.ValueOf(given.Value); {
	case value.Kind() == reflect.Bool && value.Bool():
		return boolean, bits(1)
	case value.Kind() == reflect.Bool:
		return boolean, bits(0)
	case value.CanInt() && value.Int() == int64(int32(value.Int())):
		return integer, bits(uint64(value.Int()))
	case value.CanInt() || value.CanUint() || value.CanFloat():
		return number, bits(math.Float64bits(value.Convert(reflect.TypeFor[float64]()).Float()))
	case value.Kind() == reflect.String:
		return label, payload{first: lower(value.String())}
	}
	encoded, err := json.Marshal(given.Value)
	if err != nil || given.Value == nil {
		message := fmt.Sprintf("a feedback's value cannot be %T", given.Value)
		return failed, lowerFailure(&Failure{Code: "INVALID_SCORER_VALUE", Message: message})
	}
	return structured, payload{first: lower(string(encoded))}
}

func lowerScore(score any) slice {
	var given []Feedback
	switch score := score.(type) {
	case nil:
	case []Feedback:
		given = score
	case Feedback:
		given = []Feedback{score}
	case *Feedback:
		given = []Feedback{*score}
	default:
		given = []Feedback{{Value: score}}
	}
	// Words of 64 bits, for the list's alignment.
	words := make([]uint64, 1+len(given)*int(unsafe.Sizeof(feedback{}))/8)
	list := retain(unsafe.Pointer(&words[0]), len(given))
	for i, item := range given {
		lowered := &view[feedback](list)[i]
		lowered.name, lowered.rationale = lowerOptional(item.Name), lowerOptional(item.Rationale)
		lowered.tag, lowered.payload = lowerOutcome(item)
		if item.Metadata != nil {
			lowered.extra = lowerOptional(encode(object{"metadata": item.Metadata}))
		}
	}
	return list
}

// respond makes the outcome of run the reply, be it a value, an error or a panic.
func respond(run func() (slice, error)) (address unsafe.Pointer) {
	inbox.used, retained, address = 0, nil, unsafe.Pointer(&reply)
	defer func() {
		if cause := recover(); cause != nil {
			failure := &Failure{"SCORER_ERROR", fmt.Sprint("panic: ", cause), string(debug.Stack())}
			reply = result{tag: 1, payload: lowerFailure(failure)}
		}
	}()
	if value, err := run(); err != nil {
		reply = result{tag: 1, payload: lowerFailure(err)}
	} else {
		reply = result{payload: payload{first: value}}
	}
	return address
}

//go:wasmexport scorebox:eval/setup@1.1.0#describe
func exportDescribe() unsafe.Pointer {
	reply.first = lower(describe())
	return unsafe.Pointer(&reply.first)
}

//go:wasmexport scorebox:eval/setup@1.1.0#configure
func exportConfigure(name, nameLength, config, configLength uint32) unsafe.Pointer {
	return respond(func() (slice, error) {
		plan, err := configure(lift(slice{name, nameLength}), lift(slice{config, configLength}))
		return lower(plan), err
	})
}

//go:wasmexport scorebox:eval/scoring@1.1.0#score
func exportScore(
	inputs, inputCount, hasOutputs, outputsTag, outputs, outputsLength, expected, expectedCount, context, contextCount uint32,
) unsafe.Pointer {
	row := Row{}
	add := func(prefix string, fields slice) {
		for _, field := range view[field](fields) {
			row[prefix+lift(field.name)] = liftValue(field.value)
		}
	}
	add("inputs.", slice{inputs, inputCount})
	add("expectations.", slice{expected, expectedCount})
	add("", slice{context, contextCount})
	if hasOutputs == 1 {
		row["outputs"] = liftValue(tagged{outputsTag, slice{outputs, outputsLength}})
	}
	return respond(func() (slice, error) {
		score, err := active.Score(row)
		if err != nil {
			return slice{}, err
		}
		return lowerScore(score), nil
	})
}

//go:wasmimport scorebox:eval/host@1.1.0 chat
func importChat(request string, answer unsafe.Pointer)

//go:wasmimport scorebox:eval/host@1.1.0 embed
func importEmbed(request string, answer unsafe.Pointer)

//go:wasmimport scorebox:eval/host@1.1.0 fetch
func importFetch(request string, answer unsafe.Pointer)

//go:wasmimport scorebox:eval/host@1.1.0 run-code
func importRunCode(request string, answer unsafe.Pointer)

func init() {
	runCode = func(request string) (string, error) { return call(importRunCode, request) }
	chat = func(request string) (string, error) { return call(importChat, request) }
	embed = func(request string) (string, error) { return call(importEmbed, request) }
	fetch = func(request string) (string, error) { return call(importFetch, request) }
}

// Another goroutine may call the host before the answer is lifted, and the inbox holds only one.
var calling sync.Mutex

func call(host func(string, unsafe.Pointer), request string) (string, error) {
	calling.Lock()
	defer calling.Unlock()
	answer := new(result)
	inbox.used = 0
	host(request, unsafe.Pointer(answer))
	if uint8(answer.tag) == 0 {
		return lift(answer.first), nil
	}
	failure := &Failure{Code: lift(answer.first), Message: lift(answer.message)}
	if uint8(answer.details.tag) == 1 {
		failure.Details = lift(answer.details.text)
	}
	return "", failure
}
