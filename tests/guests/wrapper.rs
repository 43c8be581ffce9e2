//! A capacity plugin that calls the built-in and also counts its own calls, in each way that a policy can keep state.

use celld_capacity::Builtin;
use celld_sdk::{
    Result,
    capacity::{CapacityPolicy, Decision, Input, State, Verdict},
    jiff::SignedDuration,
};
use serde::Deserialize;

const FORMAT: &str = "wrapper/1";

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Style {
    /// The policy adds its state to the built-in's decision.
    #[default]
    Remembering,
    /// The policy makes a decision of its own from the built-in's verdict.
    NewDecision,
    /// The policy reads and writes the `state` fields itself.
    Fields,
    /// The policy returns early in its sixth call, without calling the built-in.
    Skipping,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Wrapper {
    style: Style,
    wake_after_seconds: Option<i64>,
    /// If true, the policy adds a member, and its message is the first member's `/state`.
    show_figures: bool,
}

impl CapacityPolicy for Wrapper {
    fn decide(&self, input: &Input) -> Result<Decision> {
        let calls = 1 + match self.style {
            Style::Fields => input.state.as_ref().map_or(Ok(0), |state| state.data.parse())?,
            _ => input.state::<u32>(FORMAT).unwrap_or_default(),
        };
        if matches!(self.style, Style::Skipping) && calls == 6 {
            return Decision::new(Verdict::Hold, "Skipped", "").remembering(FORMAT, &calls);
        }
        let usual = Builtin::default().decide(input)?;
        let mut decision = match self.style {
            Style::Remembering | Style::Skipping => usual.remembering(FORMAT, &calls)?,
            Style::NewDecision => Decision::new(usual.verdict, &usual.reason, "").remembering(FORMAT, &calls)?,
            Style::Fields => {
                Decision { state: Some(State { format: FORMAT.into(), data: calls.to_string() }), ..usual }
            }
        };
        decision.message = format!("call {calls}");
        if self.show_figures {
            decision.verdict = Verdict::Target(input.applied + 1);
            decision.message.clone_from(&input.samples[0].runtime.as_ref().map_err(Clone::clone)?.state);
        }
        Ok(match self.wake_after_seconds {
            Some(seconds) => decision.wake_at(input.time() + SignedDuration::from_secs(seconds)),
            None => decision,
        })
    }
}

celld_sdk::export_capacity!(Wrapper);
