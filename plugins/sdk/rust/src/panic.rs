//! Gets a panic's message to the user.
//!
//! On `wasm32-unknown-unknown` a panic is a bare trap and the standard library discards stderr. So this imports
//! just enough of WASI to write there; the host attaches what was written to the row's error.

#[allow(unsafe_code, clippy::allow_attributes_without_reason, reason = "generated code")]
mod bindings {
    wit_bindgen::generate!({
        inline: "
            package scorebox:panic;
            world panic { import wasi:cli/stderr@0.2.0; }

            package wasi:io@0.2.0 {
                interface error { resource error; }
                interface streams {
                    use error.{error};
                    variant stream-error { last-operation-failed(error), closed }
                    resource output-stream {
                        blocking-write-and-flush: func(contents: list<u8>) -> result<_, stream-error>;
                    }
                }
            }
            package wasi:cli@0.2.0 {
                interface stderr {
                    use wasi:io/streams@0.2.0.{output-stream};
                    get-stderr: func() -> output-stream;
                }
            }",
        path: [],
        generate_all,
    });
}

/// The most that WASI lets one blocking write carry.
const WRITE_BYTES: usize = 4096;

pub fn report_on_stderr() {
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        let report = format!("panic at {place}: {}\n", panic.payload_as_str().unwrap_or("no message"));
        let stderr = bindings::wasi::cli::stderr::get_stderr();
        // The trap that follows fails the row whether or not this arrives.
        let _ = report.as_bytes().chunks(WRITE_BYTES).try_for_each(|part| stderr.blocking_write_and_flush(part));
    }));
}
