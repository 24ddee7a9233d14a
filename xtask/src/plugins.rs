//! Builds the built-in plugins.

use anyhow::{Result, bail};

pub fn build(_names: &[String]) -> Result<()> {
    bail!("there are no built-in plugins yet")
}

pub fn check_fresh() -> Result<()> {
    bail!("there are no built-in plugins yet")
}
