//! Checking the way to models, servers and MLflow.

use anyhow::{Context, Result, anyhow, bail};
use scorebox_analysis::gates_need;
use scorebox_broker::{Broker, SetupError};
use scorebox_mlflow::{Client, check_metric_name};
use scorebox_model::{RunSettings, spelled};
use scorebox_store::{LeftOut, Manifest};

use super::pace::Pace;
use crate::backend::Runner;
use crate::engine::Engine;

pub fn broker(engine: &Engine, settings: &RunSettings, pace: Pace) -> Broker {
    Broker::new(scorebox_broker::BrokerSettings {
        environment: engine.setup.environment.clone(),
        cache_dir: (!settings.no_cache).then(|| engine.setup.cache_dir.clone()),
        concurrency: pace.concurrency,
        rate_limit: settings.rate_limit,
        max_calls: settings.max_calls,
        max_tokens: settings.max_tokens,
        prices: settings.prices.clone(),
        notify: engine.monitor.notify.clone(),
    })
}

/// `runner` with its access to `broker`, if it calls out.
pub fn connect(broker: &Broker, mut runner: Runner) -> Result<Runner> {
    sign_in(broker, &mut runner)?.with_context(|| format!("cannot run `{}`", runner.step.name))?;
    Ok(runner)
}

/// The inner error is about the step's settings or credentials.
fn sign_in(broker: &Broker, runner: &mut Runner) -> Result<Result<(), SetupError>> {
    if !runner.step.access.calls_out() {
        return Ok(Ok(()));
    }
    let signing_in = async { runner.client.insert(broker.connect(&runner.step.access)?).sign_in().await };
    Ok(scorebox_http::runtime()?.block_on(signing_in))
}

/// Connects the scorers of `manifest`. If it `may_leave_out` any, those without a model to reach are given apart.
pub fn connect_scorers(
    broker: &Broker,
    scorers: Vec<Runner>,
    manifest: &Manifest,
    may_leave_out: bool,
) -> Result<(Vec<Runner>, Vec<LeftOut>)> {
    let mut connected = Vec::new();
    let mut left_out = Vec::new();
    for mut runner in scorers {
        let mut outcome = sign_in(broker, &mut runner)?;
        if may_leave_out
            && outcome.is_ok()
            && let Some(client) = &runner.client
        {
            outcome = scorebox_http::runtime()?.block_on(client.probe());
        }
        let name = runner.step.name.clone();
        match outcome {
            Ok(()) => connected.push(runner),
            Err(cause) if !cause.is_unavailable() => bail!("cannot run `{name}`: {cause}"),
            Err(cause) if !may_leave_out => {
                bail!(
                    "cannot run `{name}`: {cause}. To run the other scorers without it, add {option}",
                    option = spelled!("--skip-unavailable", "skip_unavailable=True")
                )
            }
            Err(cause) if gates_need(manifest, &runner.step) => {
                bail!("cannot run `{name}`, which a gate needs: {cause}")
            }
            Err(cause) => left_out.push(LeftOut { name, reason: cause.to_string() }),
        }
    }
    Ok((connected, left_out))
}

/// The MLflow server to log to. One that is down does not stop the run.
pub fn tracker(engine: &Engine, manifest: &Manifest) -> Result<Option<Client>> {
    if manifest.settings.no_mlflow {
        return Ok(None);
    }
    let refused = |cause: scorebox_mlflow::Error| {
        anyhow!("{cause}\nTo run without MLflow, {}.", spelled!("add --no-mlflow", "pass mlflow=False"))
    };
    let Some(client) = Client::from_environment(&engine.setup.environment).map_err(refused)? else { return Ok(None) };
    for step in &manifest.scorers {
        for name in step.plan.feedback.iter().flat_map(|declared| &declared.name).chain([&step.name]) {
            check_metric_name(name).map_err(|cause| anyhow!(cause))?;
        }
    }
    match client.check(manifest.settings.experiment.as_deref()) {
        Err(cause) if !cause.is_unreachable() => Err(refused(cause)),
        _ => Ok(Some(client)),
    }
}
