//! The built-in scorers that need a regular expression engine.

mod pattern;
mod pii;
mod python;
mod verdicts;

scorebox_sdk::plugin![pattern::regex_match, pii::pii_detection];
