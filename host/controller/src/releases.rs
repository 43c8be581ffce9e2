//! Decides which release of the operator serves a fleet, when several can see it.
//!
//! A release writes its identity to `status.operator` before any other write, so of two that race, one wins. Another
//! release takes the fleet over only if it has more permissions in the fleet's namespace than the release that has the
//! fleet. That is so once that release is uninstalled or has lost the namespace, and never while it is merely down.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use celld_api::{CelldFleet, fleet::OperatorIdentity};
use celld_model::Options;
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec};
use kube::{Api, Client};
use parking_lot::Mutex;

use crate::cluster::{Error, post, with_timeout};

/// No watch shows another release's permissions, so they are checked again after this time.
pub const RECHECK_INTERVAL: Duration = Duration::from_secs(15);

/// What a release may do in one namespace, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Access {
    /// The release has been uninstalled.
    Nothing,
    /// The release is installed and has no Role in the namespace, so it can only say that in a fleet's status.
    StatusOnly,
    /// The release has its Role in the namespace.
    Workloads,
}

/// What this release should do about a fleet that another release has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    /// The other release can no longer serve the fleet as well as this one.
    TakeOver,
    /// Both releases could serve the fleet, which someone should correct.
    Conflict,
    /// The fleet's namespace is not one of this release's.
    Ignore,
}

/// Asks the API server what each release may do, and remembers the answers for a short time.
pub struct Releases {
    client: Client,
    /// The answers, by the user name of a ServiceAccount and a namespace.
    known: Mutex<HashMap<(String, String), (Instant, Access)>>,
}

impl Releases {
    pub fn new(client: Client) -> Self {
        Self { client, known: Mutex::default() }
    }

    pub async fn overlap(
        &self,
        options: &Options,
        other: &OperatorIdentity,
        fleet: &CelldFleet,
    ) -> Result<Overlap, Error> {
        let own_access = self.access(&options.identity(), fleet.namespace()).await?;
        let other_access = self.access(other, fleet.namespace()).await?;
        Ok(if own_access > other_access {
            Overlap::TakeOver
        } else if own_access == Access::StatusOnly {
            Overlap::Ignore
        } else {
            Overlap::Conflict
        })
    }

    /// Returns true if this release is known to have no Role in the fleet's namespace.
    pub async fn lacks_role(&self, options: &Options, fleet: &CelldFleet) -> bool {
        matches!(self.access(&options.identity(), fleet.namespace()).await, Ok(Access::StatusOnly))
    }

    async fn access(&self, release: &OperatorIdentity, namespace: &str) -> Result<Access, Error> {
        let key = (user_name(release), namespace.to_owned());
        {
            let mut known = self.known.lock();
            known.retain(|_, (asked_at, _)| asked_at.elapsed() < RECHECK_INTERVAL);
            if let Some((_, access)) = known.get(&key) {
                return Ok(*access);
            }
        }
        let asked_at = Instant::now();
        let attributes = |verb: &str, group: &str, resource: &str| ResourceAttributes {
            namespace: Some(namespace.to_owned()),
            verb: Some(verb.to_owned()),
            group: Some(group.to_owned()),
            resource: Some(resource.to_owned()),
            ..ResourceAttributes::default()
        };
        let access = if !self.is_allowed(release, attributes("patch", celld_api::GROUP, "celldfleets")).await? {
            Access::Nothing
        } else if self.is_allowed(release, attributes("update", "apps", "statefulsets")).await? {
            Access::Workloads
        } else {
            Access::StatusOnly
        };
        self.known.lock().insert(key, (asked_at, access));
        Ok(access)
    }

    async fn is_allowed(&self, release: &OperatorIdentity, attributes: ResourceAttributes) -> Result<bool, Error> {
        let groups = ["system:serviceaccounts".to_owned(), format!("system:serviceaccounts:{}", release.namespace)];
        let spec = SubjectAccessReviewSpec {
            user: Some(user_name(release)),
            groups: Some(groups.into()),
            resource_attributes: Some(attributes),
            ..SubjectAccessReviewSpec::default()
        };
        let review = SubjectAccessReview { spec, ..SubjectAccessReview::default() };
        let answered =
            with_timeout(async { Ok(Api::all(self.client.clone()).create(&post(), &review).await?) }).await?;
        Ok(answered.status.is_some_and(|status| status.allowed))
    }
}

fn user_name(release: &OperatorIdentity) -> String {
    format!("system:serviceaccount:{}:{}", release.namespace, release.service_account)
}
