package scorebox

// Code is source that nobody trusts, such as a model's.
type Code struct {
	// Language is "python" or "javascript".
	Language string `json:"language"`
	Source   string `json:"source"`
	// With Stdin the source is a program, and without it a module that can then be called.
	Stdin *string `json:"stdin,omitempty"`
	// Limits may lower the scorer's own "fuel", "memory" and "output".
	Limits map[string]uint64 `json:"limits,omitempty"`
}

// Ran is what came of running code, or of a call into it.
type Ran struct {
	Child  int
	Value  any
	Stdout string
	// Error says why the code did not finish, with a Kind such as "exception", "exit" or "fuel".
	Error *struct{ Kind, Message string }
}

// RunCode runs code in a child sandbox. Passing a limit is the result's Error, and no error of the call.
func RunCode(code Code) (Ran, error) { return ask[Ran](runCode, code) }

// Call calls one of the code's functions with JSON values.
func (ran Ran) Call(function string, args ...any) (Ran, error) {
	return ask[Ran](runCode, map[string]any{"child": ran.Child, "call": function, "args": args})
}

// Test runs tests in a child of their own, from which they call the code. entryPoint may be empty.
func (ran Ran) Test(tests, entryPoint string) (Ran, error) {
	return ask[Ran](runCode, map[string]any{"tests": ran.Child, "source": tests, "entry_point": entryPoint})
}
