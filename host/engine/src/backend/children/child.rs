//! One child instance. What it replies is as untrusted as the code in it.

use std::time::Duration;

use scorebox_model::text::{excerpt, grouped};
use scorebox_model::{CodeLanguage, Failure, Limits, Object, code};
use scorebox_sandbox::{Entropy, Instance, Options, Plugin, thread_time};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

const MAX_MESSAGE_CHARACTERS: usize = 500;

/// What came of one request.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcome {
    value: Option<Box<RawValue>>,
    /// The call's arguments, if it changed them.
    #[serde(skip_serializing_if = "Option::is_none")]
    args: Option<Box<RawValue>>,
    #[serde(skip_deserializing)]
    stdout: String,
    error: Option<CodeError>,
    /// Tests say so if they have left nothing behind.
    #[serde(skip_serializing)]
    pub is_reusable: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct CodeError {
    kind: String,
    message: String,
    #[serde(flatten)]
    more: Object,
}

impl Outcome {
    /// Tests that pass a limit before they have called the code say nothing about it.
    pub fn blame_tests_unless(&mut self, has_used_code: bool) {
        if let Some(error) = self.error.as_mut().filter(|error| !has_used_code && error.is_from_host()) {
            error.kind = "tests".to_owned();
        }
    }
}

impl CodeError {
    fn new(kind: &str, message: String) -> Self {
        Self { kind: kind.to_owned(), message, more: Object::new() }
    }

    fn is_from_host(&self) -> bool {
        ["fuel", "time", "memory", "output", "crash"].contains(&self.kind.as_str())
    }

    fn of(failure: &Failure, limits: &Limits) -> Self {
        match failure.code.as_str() {
            code::FUEL_EXHAUSTED => Self::new("fuel", format!("used up its {} fuel", grouped(limits.fuel_for(0)))),
            code::TIMEOUT => Self::new("time", format!("needs more than {:?}", limits.timeout())),
            code::MEMORY_LIMIT => {
                Self::new("memory", format!("needs more than {} bytes of memory", grouped(limits.memory_bytes)))
            }
            code::OUTPUT_LIMIT => Self::too_much_output(limits),
            _ => Self::new("crash", failure.message.trim_start_matches("the plugin ").to_owned()),
        }
    }

    fn too_much_output(limits: &Limits) -> Self {
        Self::new("output", format!("printed or returned more than {} bytes", grouped(limits.output_bytes)))
    }
}

pub struct Child {
    pub language: CodeLanguage,
    /// Whether tests have done more than look up its names.
    pub was_called: bool,
    /// Or what ended it.
    instance: Result<Instance, CodeError>,
    limits: Limits,
    fuel_left: u64,
    time_left: Duration,
    /// Since its caller was last charged.
    fuel_used: u64,
}

impl Child {
    pub fn start(language: CodeLanguage, runtime: &Plugin, options: &Options, time_left: Duration) -> Self {
        let limits = options.limits;
        let instance = runtime.instantiate(options).map_err(|failure| CodeError::of(&failure, &limits));
        Self { language, was_called: false, instance, limits, fuel_left: limits.fuel_for(0), time_left, fuel_used: 0 }
    }

    /// Makes it as good as one that was started with `options`, unless it has ended, has grown or has other limits.
    pub fn renew(mut self, options: &Options, time_left: Duration) -> Option<Self> {
        let instance = self.instance.as_mut().ok()?;
        let has_room = instance.peak_memory() <= self.limits.memory_bytes / 4;
        if let Entropy::Seeded { seed, .. } = options.entropy {
            instance.reseed(seed);
        }
        let limits = options.limits;
        let fits = has_room && limits == Limits { fuel: limits.fuel, ..self.limits };
        fits.then_some(Self { limits, fuel_left: limits.fuel_for(0), time_left, ..self })
    }

    pub fn has_time(&self) -> bool {
        self.instance.is_ok() && !self.time_left.is_zero()
    }

    pub fn limit_to(&mut self, fuel: u64, time: Duration) {
        self.fuel_left = self.fuel_left.min(fuel);
        self.time_left = time;
    }

    pub fn take_fuel_used(&mut self) -> u64 {
        std::mem::take(&mut self.fuel_used)
    }

    pub fn run(&mut self, request: &str) -> Outcome {
        let instance = match &mut self.instance {
            Ok(instance) => instance,
            Err(error) => return Outcome { error: Some(error.clone()), ..Outcome::default() },
        };
        let before = thread_time();
        let reply = instance.run(request, self.fuel_left, self.time_left.as_millis() as u64);
        self.fuel_left -= instance.fuel_used();
        self.fuel_used += instance.fuel_used();
        let stdout = instance.take_stdout();
        let outcome = match reply {
            _ if stdout.is_none() => Err(CodeError::too_much_output(&self.limits)),
            Ok(reply) => serde_json::from_str::<Outcome>(&reply)
                .map_err(|_| CodeError::new("crash", "damaged its interpreter".to_owned())),
            Err(failure) => Err(CodeError::of(&failure, &self.limits)),
        };
        let mut outcome = outcome.unwrap_or_else(|error| {
            self.instance = Err(error.clone());
            Outcome { error: Some(error), ..Outcome::default() }
        });
        if let Some(error) = &mut outcome.error {
            error.message = excerpt(&error.message, MAX_MESSAGE_CHARACTERS);
        }
        self.time_left = self.time_left.saturating_sub(thread_time().saturating_sub(before));
        Outcome { stdout: stdout.unwrap_or_default(), ..outcome }
    }
}
