//! A run's caps hold over all the processes that work on it.

use anyhow::Result;
use scorebox_broker::Broker;
use scorebox_model::Step;
use scorebox_store::Writer;

/// Starts `broker` from what the run has paid for, and keeps the total in the run's folder.
pub fn charge_to_run(broker: &Broker, writer: &Writer) -> Result<()> {
    if writer.run().manifest().steps().all(Step::is_pure) {
        return Ok(());
    }
    let mut recorder = writer.spending_recorder();
    // A disk that refuses this also refuses the call's result, which stops the run.
    broker.carry_on(writer.run().spending()?, Box::new(move |total| _ = recorder.record(total)));
    Ok(())
}
