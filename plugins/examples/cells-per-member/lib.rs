//! Capacity: one member for so many resident cells, or for so many units of an outside signal.

use std::num::NonZeroU32;

use celld_sdk::{
    Result,
    capacity::{CapacityPolicy, Decision, Input, Verdict},
};

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct CellsPerMember {
    per_member: NonZeroU32,
    /// A name under the plugin's `signals`, to count in place of cells.
    signal: Option<String>,
}

impl CellsPerMember {
    /// What a silent member holds is unknown, and must not count as nothing.
    // The casts are of counts far below what a float holds exactly, and saturate.
    #[allow(clippy::cast_possible_truncation, clippy::cast_sign_loss)]
    fn demand(&self, input: &Input) -> Option<u64> {
        match &self.signal {
            Some(name) => input.signal(name).map(|reading| reading.value.ceil() as u64),
            None => input.total(|figures| figures.node_load.resident_cells),
        }
    }
}

impl CapacityPolicy for CellsPerMember {
    fn decide(&self, input: &Input) -> Result<Decision> {
        if let Some(name) = &self.signal
            && input.signals.iter().all(|signal| signal.name != *name)
        {
            return Err(format!("there is no signal {name}; add its query under the plugin's signals").into());
        }
        let unit = self.signal.as_deref().unwrap_or("resident cells");
        let Some(demand) = self.demand(input) else {
            return Ok(Decision::new(Verdict::Hold, "DemandUnknown", &format!("There is no full count of {unit}")));
        };
        let members = demand.div_ceil(self.per_member.get().into()).try_into().unwrap_or(u32::MAX);
        let message = format!("{demand} {unit} need {members} members, at {} each", self.per_member);
        Ok(Decision::new(Verdict::Target(members), "SizedToDemand", &message))
    }
}

celld_sdk::export_capacity!(CellsPerMember);
