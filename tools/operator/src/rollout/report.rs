//! The report that `plan` prints.

use std::fmt;

use celld_catalog::Catalog;
use celld_forecast::{Forecast, Unused};
use celld_text::clean;
use serde::Serialize;

/// The text report cuts values at this length. The JSON report has every value in full.
const LINE_BYTES: usize = 2000;
/// An error may be longer, so that the guard's list of paths is shown whole.
const ERROR_BYTES: usize = 16 << 10;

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
    #[serde(skip)]
    denies_restarts: bool,
}

impl Report {
    pub fn new(fleets: Vec<Forecast>, unused: Vec<Unused>, new: &Catalog, denies_restarts: bool) -> Self {
        let restarts: Vec<_> = fleets.iter().filter(|fleet| fleet.restarts).map(title).collect();
        let not_loaded: Vec<_> = new.failures().map(|(_, failure)| failure.to_string()).collect();
        let paused = new.config.rollout.paused;
        let mut report = Self { ok: false, restarts, not_loaded, paused, unused, fleets, denies_restarts };
        report.ok = report.problems() == 0;
        report
    }

    /// Counts the fleets and the plugins that make the plan fail. The exit code follows from this number.
    fn problems(&self) -> usize {
        self.fleets.iter().filter(|fleet| fleet.has_problems() || self.is_denied(fleet)).count() + self.not_loaded.len()
    }

    fn is_denied(&self, fleet: &Forecast) -> bool {
        self.denies_restarts && (fleet.restarts || fleet.restarts_later)
    }

    fn summary(&self) -> String {
        let changes_otherwise = |fleet: &&Forecast| {
            !fleet.restarts && !fleet.has_problems() && (fleet.changes_objects || !fleet.swaps.is_empty())
        };
        let counts = format!(
            "Fleets: {}. Would restart: {}. Would change without a restart, or later: {}. With problems: {}.",
            self.fleets.len(),
            self.restarts.len(),
            self.fleets.iter().filter(changes_otherwise).count(),
            self.problems(),
        );
        let causes = [
            ("fleets with errors", self.fleets.iter().filter(|fleet| fleet.has_problems()).count()),
            ("restarts that --deny-restarts forbids", self.fleets.iter().filter(|fleet| self.is_denied(fleet)).count()),
            ("plugins that do not load", self.not_loaded.len()),
        ];
        let causes: Vec<_> =
            causes.iter().filter(|(_, count)| *count > 0).map(|(what, count)| format!("{what}: {count}")).collect();
        if self.ok { counts } else { format!("The plan fails ({}).\n{counts}", causes.join("; ")) }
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
        Some(why) if fleet.restarts_later => format!("restarts later, because it is {why}"),
        Some(why) => format!("changes later, because it is {why}"),
        None if fleet.restarts => "restarts".to_owned(),
        None if fleet.takeover.is_some() => "is taken over with no restart".to_owned(),
        None if fleet.changes_objects || !fleet.swaps.is_empty() => "changes with no restart".to_owned(),
        None if !fleet.notes.is_empty() || !fleet.warnings.is_empty() => "is unchanged".to_owned(),
        None => return None,
    })
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line = |indent: usize, text: &str| writeln!(f, "{:indent$}{}", "", clean(text, ERROR_BYTES));
        for fleet in &self.fleets {
            let Some(headline) = headline(fleet) else { continue };
            let wave = fleet.wave.as_ref().map(|wave| format!(" (wave {wave})")).unwrap_or_default();
            line(0, &format!("{}{wave} {headline}", title(fleet)))?;
            for change in &fleet.diff {
                line(2, &change.field)?;
                if let Some(value) = &change.before {
                    line(4, &clean(&format!("- {value}"), LINE_BYTES))?;
                }
                if let Some(value) = &change.after {
                    line(4, &clean(&format!("+ {value}"), LINE_BYTES))?;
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
            fleet.warnings.iter().try_for_each(|text| line(2, &format!("warning: {text}")))?;
            fleet.notes.iter().try_for_each(|text| line(2, &format!("note: {text}")))?;
            line(0, "")?;
        }
        self.not_loaded.iter().try_for_each(|text| line(0, &format!("error: {text}")))?;
        self.unused.iter().try_for_each(|unused| line(0, &format!("warning: {}: {}", unused.field, unused.message)))?;
        if self.paused {
            line(0, "note: rollout.paused is set, so no fleet begins until it is cleared")?;
        }
        writeln!(f, "{}", self.summary())
    }
}
