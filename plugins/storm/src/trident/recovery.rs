//! The stored state: the checkpoint, the spool's events after it, and how `hydrant reset` changes them.

use hydrant_plugin::{Context, Error, Reset, ResetPlan, Result};

use super::event::Event;
use super::machine::{DurableState, Machine};

pub(crate) const STATE_KEY: &str = "state";

pub(crate) fn durable_state(context: &Context) -> Result<DurableState> {
    let durable_state: DurableState = context.position(STATE_KEY)?.unwrap_or_default();
    if durable_state.version == DurableState::VERSION {
        Ok(durable_state)
    } else {
        Err(Error::stop(format!(
            "the checkpoint has version {}; upgrade the storm plugin",
            durable_state.version
        )))
    }
}

/// With their positions.
pub(crate) fn events(context: &Context) -> impl Iterator<Item = Result<(u64, Event)>> + use<> {
    context.spool().replay().map(|entry| {
        let entry = entry?;
        let unreadable = |error: Error| {
            error.context(format!(
                "the spool's entry {} cannot be read",
                entry.position
            ))
        };
        Ok((
            entry.position,
            Event::decode(entry.bytes.into()).map_err(unreadable)?,
        ))
    })
}

/// A reset is one more event, so the final batches before it still reach the table.
pub(crate) fn plan_reset(request: &Reset, context: &Context) -> Result<ResetPlan> {
    if request.to.is_some() {
        return Err(Error::config(
            "--to: Storm decides the next txid, so leave it out",
        ));
    }
    let mut machine = Machine::resume(durable_state(context)?);
    let mut in_limbo = 0;
    for event in events(context) {
        in_limbo += usize::from(machine.apply(event?.1).is_some());
    }
    let mut plan = ResetPlan::default()
        .step("Forget the sink, its lineage and its txids. The next part is a first contact, at any txid.");
    if in_limbo > 0 {
        plan = plan.step(format!(
            "Keep the final batches that are not in the table yet ({in_limbo}). The next run stores them."
        ));
    }
    if let Some((txid, bytes, defect)) =
        machine.describe_staged().filter(|(_, bytes, _)| *bytes > 0)
    {
        let staged = format!(
            "txid {txid} ({bytes} bytes{})",
            defect
                .map(|defect| format!("; {defect}"))
                .unwrap_or_default()
        );
        plan = plan.step(match request.keep_unstored {
            Some(true) => format!("Make {staged} final. The next run stores it."),
            Some(false) => format!("Drop {staged}, which was acknowledged."),
            None => {
                let choice = "give --unstored drop if Storm will send its rows again, or else --unstored keep";
                return Err(Error::config(format!("{staged} was acknowledged and is not final; {choice}")));
            }
        });
    }
    Ok(plan.append(
        Event::Reset {
            keep_staged: request.keep_unstored == Some(true),
        }
        .encode()?,
    ))
}
