//! Capacity: the built-in policy, with a floor during office hours in a time zone.

use celld_capacity::Builtin;
use celld_sdk::{
    Result,
    capacity::{CapacityPolicy, Decision, Input},
    jiff::civil::Weekday,
    time,
};

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct BusinessHours {
    timezone: String,
    weekday_floor: u32,
    /// The hour at which the floor starts, and the one at which it ends.
    hours: Option<(i8, i8)>,
}

impl CapacityPolicy for BusinessHours {
    fn check(&self) -> Result<()> {
        match self.hours {
            Some((from, until)) if from < 0 || from >= until || until > 24 => Err("write hours like [8, 18]".into()),
            _ => time::zone(&self.timezone).map(drop),
        }
    }

    fn decide(&self, input: &Input) -> Result<Decision> {
        let usual = Builtin::default().decide(input)?;
        let local = input.time().to_zoned(time::zone(&self.timezone)?);
        let (from, until) = self.hours.unwrap_or((8, 18));
        if matches!(local.weekday(), Weekday::Saturday | Weekday::Sunday) || !(from..until).contains(&local.hour()) {
            return Ok(usual);
        }
        let message = format!("Keeping {} members until {until}:00 in {}", self.weekday_floor, self.timezone);
        Ok(usual.at_least(self.weekday_floor, input, "BusinessHours", &message))
    }
}

celld_sdk::export_capacity!(BusinessHours);
