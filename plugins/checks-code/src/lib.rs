//! The built-in scorers that run the answer. It runs in a child sandbox, never in theirs.

mod fences;
mod passes_tests;
mod solution;
mod sql;

scorebox_sdk::plugin![passes_tests::passes_tests, sql::sql_match];
