//! Builds the Event that says whether a configuration was activated.

use celld_api::fleet::EventReason;
use celld_events::Event;

use super::{acceptance::Acceptance, active::ActiveConfig};

/// Returns the Warning for a load, or `None` if the load succeeded. `active` is the active configuration after the
/// load.
pub fn warning(acceptance: &Acceptance, active: &ActiveConfig) -> Option<Event> {
    match acceptance {
        Acceptance::Rejected(cause) => {
            let result = if active.id.is_empty() {
                "No fleet is rendered, autoscaled or healed"
            } else {
                "The last good configuration stays active"
            };
            Some(Event::warning(EventReason::ConfigurationRejected, &format!("{result}, because {cause}")))
        }
        Acceptance::AcceptedUnsaved { error, .. } => {
            let note = format!("The configuration is active, but may be lost when the operator restarts: {error}");
            Some(Event::warning(EventReason::ConfigurationUnsaved, &note))
        }
        Acceptance::Accepted { .. } => {
            let failures: Vec<_> = active.catalog.failures().map(|(_, failure)| failure.to_string()).collect();
            if failures.is_empty() {
                let note = format!("The configuration {} is active, but {}", active.id, active.warnings.join(". "));
                return (!active.warnings.is_empty()).then(|| Event::warning(EventReason::ConfigurationWarning, &note));
            }
            Some(Event::warning(
                EventReason::PluginUnavailable,
                &format!("Some fleets get no decisions from a plugin, because {}", failures.join(". ")),
            ))
        }
    }
}

pub fn loaded(active: &ActiveConfig) -> Event {
    Event::normal(EventReason::ConfigurationLoaded, &format!("The configuration {} is active", active.id))
}
