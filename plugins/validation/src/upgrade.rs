//! Checks a change of celld's version against what is known about each release.

use celld_sdk::api::{
    CelldFleet,
    fleet::{Profile, UpgradeStrategy},
    names::ALLOW_DOWNGRADE,
};

use crate::{
    image::Image,
    report::{Report, Rule},
};

const NEEDS_FULL_STOP: Rule = Rule(
    "runtimeImage.needsStopAll",
    "celld {from} and {to} cannot run side by side, so this change cannot restart the members one by one",
    "set spec.maintenance.upgradeStrategy to StopAll, which takes the fleet down for the change",
);
const LOSES_WRITES: Rule = Rule(
    "runtimeImage.downgradeLosesWrites",
    "going back from celld {from} to {to} can lose writes, because {why}",
    "keep {from} or later. If no member ever ran {from}, or you have restored the bucket from a backup, set the annotation {annotation}={from}-to-{to}",
);
const DOWNGRADE_ALLOWED: Rule = Rule(
    "runtimeImage.downgradeAllowed",
    "the annotation {annotation} allows a downgrade that can lose writes",
    "remove it as soon as the members run the older version",
);
const UNKNOWN_RELEASE: Rule = Rule(
    "runtimeImage.unknownUpgrade",
    "it is not known whether celld {from} and {to} can run side by side, and most minor releases could not",
    "read celld's release notes, and set spec.maintenance.upgradeStrategy to StopAll unless they allow a rolling upgrade",
);

type Version = [u32; 3];

/// A release that matters when a fleet moves from an older version to this one or later, or the other way.
struct Release {
    version: Version,
    /// The profiles whose members cannot run beside members from before this release.
    needs_full_stop: &'static [Profile],
    /// Why going back to before this release can lose writes, if it can.
    loss_on_downgrade: Option<&'static str>,
}

const EVERY_PROFILE: &[Profile] = &[Profile::Bucket, Profile::PersistentFleet];

/// These facts come from celld's upgrade notes.
const RELEASES: [Release; 6] = [
    Release {
        version: [0, 2, 0],
        needs_full_stop: EVERY_PROFILE,
        loss_on_downgrade: Some("older versions cannot restore the data that 0.2.0 has compacted"),
    },
    Release {
        version: [0, 3, 0],
        needs_full_stop: &[],
        loss_on_downgrade: Some("older versions cannot read the writes that wait in the replicated log of 0.3.0"),
    },
    Release {
        version: [0, 4, 0],
        needs_full_stop: EVERY_PROFILE,
        loss_on_downgrade: Some("older versions cannot read the large KV values that 0.4.0 has stored"),
    },
    Release {
        version: [0, 4, 1],
        needs_full_stop: &[],
        loss_on_downgrade: Some("older versions cannot restore a cell that 0.4.1 has paged"),
    },
    Release {
        version: [0, 5, 0],
        needs_full_stop: EVERY_PROFILE,
        loss_on_downgrade: Some("0.5.0 migrates the bucket to a format that older versions do not read"),
    },
    Release { version: [0, 6, 0], needs_full_stop: &[Profile::PersistentFleet], loss_on_downgrade: None },
];
/// The table is complete below this version.
const FIRST_UNKNOWN: Version = [0, 7, 0];

/// Checks the step from the image that the fleet runs to `spec.runtimeImage`. `stops_anyway` is true if every member stops
/// for the change anyway.
pub fn check(report: &mut Report, fleet: &CelldFleet, running_image: Option<&str>, stops_anyway: bool) {
    if fleet.annotation(ALLOW_DOWNGRADE).is_some() {
        report.warning("metadata.annotations", &DOWNGRADE_ALLOWED, &[("annotation", ALLOW_DOWNGRADE)]);
    }
    let version = |image: Option<&str>| Image::parse(image?).likely_version();
    let (Some(from), Some(to)) = (version(running_image), version(fleet.spec.runtime_image.as_deref())) else { return };
    let older = from.min(to);
    let newer = from.max(to);
    let mut crossed = RELEASES.iter().filter(|release| older < release.version && release.version <= newer);
    let [from_text, to_text] = [from, to].map(|[major, minor, patch]| format!("{major}.{minor}.{patch}"));
    let versions = [("from", from_text.as_str()), ("to", to_text.as_str())];

    if to < from
        && fleet.annotation(ALLOW_DOWNGRADE) != Some(&format!("{from_text}-to-{to_text}"))
        && let Some(why) = crossed.clone().rev().find_map(|release| release.loss_on_downgrade)
    {
        let params = [versions[0], versions[1], ("why", why), ("annotation", ALLOW_DOWNGRADE)];
        report.error("spec.runtimeImage", &LOSES_WRITES, &params);
    }
    if stops_anyway || fleet.upgrade_strategy() == UpgradeStrategy::StopAll {
        return;
    }
    if crossed.any(|release| release.needs_full_stop.contains(&fleet.spec.profile)) {
        report.error("spec.runtimeImage", &NEEDS_FULL_STOP, &versions);
    } else if newer >= FIRST_UNKNOWN && from[..2] != to[..2] {
        report.warning("spec.runtimeImage", &UNKNOWN_RELEASE, &versions);
    }
}
