//! Decides which claims `celld-operator rebind` may give to a fleet that has a new UID.

use celld_api::{CelldFleet, fleet::Layout, names::STORAGE_RESERVATION};
use celld_model::{
    facts::{ClaimFacts, Version},
    reservation,
};
use celld_sandbox::healing::ClaimPhase;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;

/// The claims that have the names of a fleet's members.
#[derive(Debug, Default)]
pub struct Claims {
    /// True if any claim has the name of a member's.
    pub has_any: bool,
    /// The claims that an earlier fleet made for the same bucket.
    pub to_relabel: Vec<Version>,
    /// The UIDs of the fleets that made the claims in `to_relabel`.
    pub earlier_uids: Vec<String>,
    /// The names of the claims that members need, and that do not exist.
    pub missing: Vec<String>,
    /// How the claims in `to_relabel` differ from those that the fleet would create.
    pub differences: Vec<String>,
    unusable: Vec<String>,
}

impl Claims {
    /// Classifies the claims in the fleet's namespace. Claims that are not named for a member are ignored.
    pub fn of(fleet: &CelldFleet, in_namespace: &[PersistentVolumeClaim]) -> Self {
        let mut claims = Self::default();
        if fleet.layout() == Layout::Persistent {
            claims.missing = (0..fleet.spec.replicas).map(|ordinal| fleet.claim_name(ordinal)).collect();
        }
        for claim in in_namespace {
            let facts = ClaimFacts::from(claim);
            let ordinal = facts.version.name.rsplit_once('-').and_then(|(_, ordinal)| ordinal.parse().ok());
            if ordinal.is_some_and(|ordinal| fleet.claim_name(ordinal) == facts.version.name) {
                let reservation = claim.metadata.annotations.as_ref().and_then(|all| all.get(STORAGE_RESERVATION));
                claims.add(fleet, facts, reservation == Some(&reservation::name_for(fleet)));
            }
        }
        claims
    }

    /// Returns the reasons why the claims cannot be given to the fleet, each with its remedy.
    pub fn blockers(&self, accept_empty_disks: bool) -> Vec<String> {
        let mut reasons = self.unusable.clone();
        if !accept_empty_disks {
            reasons.extend(self.missing.iter().map(|name| {
                format!("there is no claim {name}; restore it, or add --accept-empty-disks to start that member on an empty disk")
            }));
        }
        reasons
    }

    fn add(&mut self, fleet: &CelldFleet, claim: ClaimFacts, is_for_this_bucket: bool) {
        let name = &claim.version.name;
        self.has_any = true;
        self.missing.retain(|missing| missing != name);
        match claim.fleet_uid {
            Some(uid) if uid == fleet.uid() => {}
            Some(uid) if is_for_this_bucket => {
                let storage = &fleet.spec.storage;
                if let Some(class) = &claim.class
                    && claim.class != storage.storage_class_name
                {
                    self.differences.push(format!("the claim {name} keeps its StorageClass {class}"));
                }
                if claim.size.requested > Some(i128::from(storage.size_gib) << 30) {
                    self.differences.push(format!("the claim {name} stays larger than {} GiB", storage.size_gib));
                }
                if claim.terminating {
                    self.unusable.push(format!("the claim {name} is being deleted; wait until it is gone"));
                }
                // The operator would replace a lost disk, and so delete a claim that could still be bound again.
                if claim.phase == ClaimPhase::Lost {
                    self.unusable.push(format!(
                        "the claim {name} is Lost; restore its volume, or delete the claim and add --accept-empty-disks"
                    ));
                }
                self.earlier_uids.push(uid);
                self.to_relabel.push(claim.version);
            }
            _ => self.unusable.push(format!(
                "the claim {name} was not made for a fleet with this bucket, so it may hold other data; move it away"
            )),
        }
    }
}
