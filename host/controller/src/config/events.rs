//! The Event that tells how a load ended.

use celld_api::fleet::EventReason;
use celld_catalog::{Catalog, Saved};
use celld_events::Event;

use super::{State, source::DesiredConfig};

impl State {
    pub(super) async fn publish_event(
        &mut self,
        desired: &DesiredConfig,
        rejection: Option<&String>,
        unsaved: Option<&String>,
        catalog: &Catalog,
        is_new: bool,
    ) {
        let failures: Vec<_> = catalog.failures().map(|(_, failure)| failure.to_string()).collect();
        let event = match rejection {
            Some(cause) => {
                let result = if self.current.is_some() {
                    "The last good configuration stays in force"
                } else {
                    "Every role holds"
                };
                Event::warning(EventReason::ConfigurationRejected, &format!("{result}, because {cause}"))
            }
            None if let Some(cause) = unsaved => Event::warning(
                EventReason::ConfigurationUnsaved,
                &format!("The configuration is in force, and may not outlast a restart: {cause}"),
            ),
            None if !failures.is_empty() => Event::warning(
                EventReason::PluginUnavailable,
                &format!("Some fleets hold, because {}", failures.join(". ")),
            ),
            None if self.is_named && (is_new || self.last_event.is_some()) => {
                let digest = self.record.as_ref().map(Saved::fingerprint).unwrap_or_default();
                Event::normal(EventReason::ConfigurationLoaded, &format!("The configuration {digest} is in force"))
            }
            None => return,
        };
        if self.last_event.replace(event.clone()).as_ref() != Some(&event) {
            self.manager.cluster.publish_event(desired.subject.clone(), event).await;
        }
    }
}
