//! The report that `plan` prints.

use std::fmt;

use celld_catalog::Catalog;
use celld_forecast::{Forecast, Unused};
use celld_text::clean;
use serde::Serialize;

/// The text report cuts lines at this length. The JSON report has every value in full.
const LINE_BYTES: usize = 2000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub ok: bool,
    /// The namespace and name of each fleet that would restart.
    restarts: Vec<String>,
    /// The plugins that do not load, for which the operator would reject the configuration.
    not_loaded: Vec<String>,
    paused: bool,
    unused: Vec<Unused>,
    fleets: Vec<Forecast>,
}

impl Report {
    pub fn new(fleets: Vec<Forecast>, unused: Vec<Unused>, new: &Catalog, denies_restarts: bool) -> Self {
        let restarts: Vec<_> = fleets.iter().filter(|fleet| fleet.restarts).map(title).collect();
        let not_loaded: Vec<_> = new.failures().map(|(_, failure)| failure.to_string()).collect();
        let ok = not_loaded.is_empty()
            && !fleets.iter().any(Forecast::has_problems)
            && !(denies_restarts && fleets.iter().any(|fleet| fleet.restarts || fleet.restarts_later));
        Self { ok, restarts, not_loaded, paused: new.config.rollout.paused, unused, fleets }
    }
}

fn title(fleet: &Forecast) -> String {
    format!("{}/{}", fleet.namespace, fleet.name)
}

/// Returns a few words on what would happen to the fleet, or `None` if there is nothing to report.
fn headline(fleet: &Forecast) -> Option<String> {
    if !fleet.invalid.is_empty() {
        return Some("fails validation".to_owned());
    }
    if !fleet.refused.is_empty() {
        return Some("is refused by the guard".to_owned());
    }
    if !fleet.failed.is_empty() {
        return Some("has a plugin that fails".to_owned());
    }
    if fleet.blocked.is_some() {
        return Some("would be blocked once it is taken over".to_owned());
    }
    Some(match fleet.skipped {
        Some(why) if fleet.restarts_later => format!("restarts later, as it is {why}"),
        Some(why) => format!("changes later, as it is {why}"),
        None if fleet.restarts => "restarts".to_owned(),
        None if fleet.takeover.is_some() => "is taken over with no restart".to_owned(),
        None if fleet.changes_objects || !fleet.swaps.is_empty() => "changes with no restart".to_owned(),
        None if !fleet.notes.is_empty() => "is unchanged".to_owned(),
        None => return None,
    })
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line = |indent: usize, text: &str| writeln!(f, "{:indent$}{}", "", clean(text, LINE_BYTES));
        for fleet in &self.fleets {
            let Some(headline) = headline(fleet) else { continue };
            let wave = fleet.wave.as_ref().map(|wave| format!(" (wave {wave})")).unwrap_or_default();
            line(0, &format!("{}{wave} {headline}", title(fleet)))?;
            for change in &fleet.diff {
                line(2, &change.field)?;
                if let Some(value) = &change.before {
                    line(4, &format!("- {value}"))?;
                }
                if let Some(value) = &change.after {
                    line(4, &format!("+ {value}"))?;
                }
            }
            for write in fleet.takeover.iter().flatten() {
                line(2, &format!("would {write}"))?;
            }
            for swap in &fleet.swaps {
                let same = if swap.from == swap.to { ", with other code, settings or signals" } else { "" };
                line(2, &format!("{}: {} -> {}{same}", swap.role, swap.from, swap.to))?;
            }
            fleet
                .invalid
                .iter()
                .chain(&fleet.refused)
                .chain(&fleet.failed)
                .chain(&fleet.blocked)
                .try_for_each(|text| line(2, &format!("error: {text}")))?;
            fleet.notes.iter().try_for_each(|text| line(2, &format!("note: {text}")))?;
            line(0, "")?;
        }
        self.not_loaded.iter().try_for_each(|text| line(0, &format!("error: {text}")))?;
        self.unused.iter().try_for_each(|unused| line(0, &format!("warning: {}: {}", unused.field, unused.message)))?;
        if self.paused {
            line(0, "note: rollout.paused is set, so no fleet begins until it is cleared")?;
        }
        let count = |is_counted: fn(&Forecast) -> bool| self.fleets.iter().filter(|fleet| is_counted(fleet)).count();
        let problems = count(Forecast::has_problems);
        let others = count(|fleet| {
            !fleet.restarts && !fleet.has_problems() && (fleet.changes_objects || !fleet.swaps.is_empty())
        });
        let all = self.fleets.len();
        let restarts = self.restarts.len();
        writeln!(
            f,
            "Fleets: {all}. Would restart: {restarts}. Would change otherwise or later: {others}. With problems: {problems}."
        )
    }
}
