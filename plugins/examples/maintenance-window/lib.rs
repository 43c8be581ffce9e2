//! Healing: the built-in policy, except that a disk which still exists is replaced only in a daily window.

use celld_healing::Builtin;
use celld_sdk::{
    Result,
    healing::{ClaimPhase, Decision, HealingPolicy, Input, Verdict},
    jiff::{SignedDuration, tz::Offset},
};

const DAY: SignedDuration = SignedDuration::from_hours(24);

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct MaintenanceWindow {
    start_hour_utc: u8,
    hours: u8,
}

impl HealingPolicy for MaintenanceWindow {
    fn check(&self) -> Result<()> {
        let is_sound = self.start_hour_utc < 24 && (1..=24).contains(&self.hours);
        if is_sound { Ok(()) } else { Err("use a startHourUtc from 0 to 23, and hours from 1 to 24".into()) }
    }

    fn decide(&self, input: &Input) -> Result<Decision> {
        let usual = Builtin::default().decide(input)?;
        let Verdict::ReplaceDisk(ordinal) = usual.verdict else { return Ok(usual) };
        let member = input.members.iter().find(|member| member.ordinal == ordinal).ok_or("there is no such member")?;
        let is_lost = member.claim.as_ref().is_some_and(|claim| claim.phase == ClaimPhase::Lost);
        let today = Offset::UTC.to_datetime(input.time()).date();
        let mut start = Offset::UTC.to_timestamp(today.at(self.start_hour_utc.cast_signed(), 0, 0, 0))?;
        if start > input.time() {
            start -= DAY;
        }
        if is_lost || input.time() < start + SignedDuration::from_hours(self.hours.into()) {
            return Ok(usual);
        }
        let message =
            format!("Member {} is down, and keeps its disk until {}:00 UTC", member.name, self.start_hour_utc);
        Ok(Decision::new(Verdict::WaitUntil((start + DAY).as_millisecond()), "OutsideMaintenanceWindow", &message))
    }
}

celld_sdk::export_healing!(MaintenanceWindow);
