//! Checks the spec against the build of celld, as far as the image's repository and tag tell which build it is.

use celld_sdk::api::fleet::{ExportSink, FleetSpec, Profile};

use crate::report::{Report, Rule};

const STOCK_RECOVERY: Rule = Rule(
    "runtimeImage.stockPersistentFleet",
    "stock celld can give up on the disk of a member that is only slow to return, and so can lose acknowledged writes",
    "use profile Bucket, or an image of the fork ewhauser/celld",
);
const NEEDS_FORK: Rule = Rule(
    "runtimeImage.needsFork",
    "stock celld does not have {feature}",
    "remove this, or use an image of the fork ewhauser/celld",
);
const NEEDS_KAFKA_BUILD: Rule = Rule(
    "runtimeImage.needsKafka",
    "the build {tag} has no Kafka client, and does not start with this sink",
    "use the image whose tag ends in -kafka",
);

/// Holds what an image's name tells about the celld in it.
#[derive(Clone, Copy)]
pub struct Image<'a> {
    /// The registry and the repository, without the tag or the digest.
    pub repository: &'a str,
    tag: Option<&'a str>,
}

impl<'a> Image<'a> {
    pub fn parse(image: &'a str) -> Self {
        let name = image.split_once('@').map_or(image, |(name, _)| name);
        // A colon before the last slash belongs to the registry's port.
        match name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')) {
            Some((repository, tag)) => Self { repository, tag: Some(tag) },
            None => Self { repository: name, tag: None },
        }
    }

    /// Returns true for the makers' own image, and for a mirror that keeps its path.
    fn is_stock(self) -> bool {
        self.repository.ends_with("/denoland/celld") && !self.has_fork_tag()
    }

    fn has_fork_tag(self) -> bool {
        self.tag.is_some_and(|tag| tag.contains("-ewhauser"))
    }

    /// Returns celld's version from a tag such as `0.6.3` or `v0.6.2-ewhauser.5`. The tag of an image that is not known
    /// to be celld's own may count something else.
    pub fn version(self) -> Option<[u32; 3]> {
        if !self.is_stock() && !self.has_fork_tag() {
            return None;
        }
        self.tag_as_version()
    }

    /// Like [`Self::version`], but also trusts the tag of any repository named `celld`, such as a team's own mirror.
    pub fn likely_version(self) -> Option<[u32; 3]> {
        if self.repository.ends_with("/celld") { self.tag_as_version() } else { self.version() }
    }

    fn tag_as_version(self) -> Option<[u32; 3]> {
        let numbers = self.tag?.trim_start_matches('v').split('-').next()?.split('.');
        numbers.map(|number| number.parse().ok()).collect::<Option<Vec<u32>>>()?.try_into().ok()
    }
}

pub fn check(report: &mut Report, spec: &FleetSpec) {
    if let Some(pool) = &spec.previews
        && pool.seeding.is_some()
        && Image::parse(&pool.runtime_image).is_stock()
    {
        report.warning("spec.previews.seeding", &NEEDS_FORK, &[("feature", "seeded previews")]);
    }
    let Some(image) = spec.runtime_image.as_deref().map(Image::parse) else { return };
    if image.is_stock() && spec.profile == Profile::PersistentFleet {
        report.error("spec.runtimeImage", &STOCK_RECOVERY, &[]);
    }
    let Some(export) = &spec.export else { return };
    if image.is_stock() {
        report.warning("spec.export", &NEEDS_FORK, &[("feature", "the export of changes")]);
    } else if let Some(tag) = image.tag.filter(|tag| !tag.ends_with("-kafka"))
        && image.has_fork_tag()
        && export.sink == ExportSink::Kafka
    {
        report.warning("spec.export.sink", &NEEDS_KAFKA_BUILD, &[("tag", tag)]);
    }
}
