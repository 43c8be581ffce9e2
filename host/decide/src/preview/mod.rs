//! From the scene around one preview to what should be done about it, in the same two halves as for a fleet.

mod admission;
mod child;
mod ending;
mod lifetime;
mod readiness;
mod sleep;
mod start;
mod status;

use std::{collections::BTreeMap, sync::Arc};

use celld_api::{
    CelldFleet, CelldPreview, CelldStorageReservation,
    fleet::{Previews, SourceFleet},
    names::{PREVIEW_FLEET_CREATED, PREVIEW_SEED_RESERVATION},
    preview::{PolicySpec, PreviewPhase, PreviewStatus},
    reservation::ReservationStatus,
};
use jiff::Timestamp;

use self::lifetime::Lifetime;
pub use self::{
    admission::{Neighbours, Opinion, completions, consult, is_over_quota},
    status::Notice,
};
use crate::{Options, facts, reservation};

/// All that one pass knows about one preview. It starts from the caches, and each action's result is noted in it.
#[derive(Clone, Debug)]
pub struct Scene {
    /// The clock.
    pub now: Timestamp,
    /// The preview.
    pub preview: Arc<CelldPreview>,
    /// Its parent and the rest of its namespace.
    pub neighbours: Neighbours,
    /// The fleet that has its child's name.
    pub child: Option<Arc<CelldFleet>>,
    /// The fleet that its seed is to come from.
    pub source: Option<Arc<CelldFleet>>,
    /// Those of [`Scene::reservation_names`] that exist.
    pub reservations: BTreeMap<String, Arc<CelldStorageReservation>>,
    /// Whether all of this has been read from the API server.
    pub is_live: bool,
    /// Whether a request would reach a router that runs, once that has been asked.
    pub can_wake: Option<bool>,
    /// Whether the API server would take the child.
    pub is_tried: bool,
    /// The write that has failed in this pass.
    pub refusal: Option<Refusal>,
    /// The names of the Events that this pass has recorded.
    pub told: Vec<String>,
}

/// Why a write failed.
#[derive(Clone, Debug)]
pub struct Refusal {
    /// Whether the API server refused it, so that it has not happened and asking again changes nothing.
    pub is_definite: bool,
    /// The words.
    pub words: String,
}

/// One request to the API server. Every write but a creation is bound to the version that was seen.
#[derive(Clone, Debug)]
pub enum Action {
    /// Read the whole scene from the API server, and consult again.
    ReadLive,
    /// Ask whether the router runs, and whether the child's route leads to it.
    AskRouter,
    /// Replace the preview's finalizers.
    SetFinalizers(Vec<String>),
    /// Set or remove annotations of the preview.
    Annotate(Vec<(&'static str, Option<String>)>),
    /// Fill in the preview's `ttlSeconds`.
    SetTtl(i64),
    /// Create the pool's reservation.
    Reserve(Box<CelldStorageReservation>),
    /// Ask, by a dry run, whether the child would be created.
    Try(Box<CelldFleet>),
    /// Create the child.
    Create(Box<CelldFleet>),
    /// Set or remove the annotation by which the child sleeps.
    Lull(Option<String>),
    /// Replace the status of a reservation, to stop its seed.
    CancelSeed(Arc<CelldStorageReservation>, Box<ReservationStatus>),
    /// Delete the child.
    DeleteChild,
    /// Delete the preview itself.
    Delete,
    /// Record an Event, unless it has been.
    Tell(Notice),
}

/// What comes next in a pass.
#[derive(Debug)]
pub enum Step {
    /// Do this, note the result in the scene, and ask again.
    Act(Action),
    /// Nothing more can be done now.
    Report {
        /// The status to write, if it has changed.
        status: Option<Box<PreviewStatus>>,
        /// When to look again even if nothing changes.
        wake_at: Option<Timestamp>,
    },
    /// The preview is deleted, and the operator has let go of it.
    Gone,
}

/// The next step for a preview.
pub fn next(scene: &Scene, opinion: &Opinion, options: &Options) -> Step {
    let pass = Pass { scene, opinion, options, preview: &scene.preview, lifetime: &Lifetime::of(scene) };
    if pass.is_deleted() && !pass.has_finalizer() {
        return Step::Gone;
    }
    conclude(pass).unwrap_or_else(|action| Step::Act(*action))
}

fn conclude(pass: Pass<'_>) -> Result<Step, Box<Action>> {
    let standing = match run(pass) {
        Ok(standing) | Err(Stop::Report(standing)) => standing,
        Err(Stop::Act(action)) => return Err(action),
    };
    // A client gives up on these phases, and a cache may only be lagging.
    let old = pass.status().and_then(|status| status.condition("Ready"));
    let is_final = matches!(standing.phase, PreviewPhase::Blocked | PreviewPhase::Deleting | PreviewPhase::Expired);
    if is_final && !pass.scene.is_live && old.is_none_or(|old| old.reason != standing.reason) {
        return Err(Action::ReadLive.into());
    }
    let rest = sleep::settle(pass, &standing)?;
    status::report(pass, standing, &rest)
}

fn run(pass: Pass<'_>) -> Flow<Standing> {
    if pass.scene.child.is_some() && pass.scene.own_child().is_none() && !pass.is_deleted() {
        let name = pass.preview.fleet_name();
        return blocked("OwnershipConflict", format!("The fleet {name} is not this preview's; create another preview"));
    }
    if pass.is_deleted() || pass.lifetime.is_over {
        return ending::run(pass);
    }
    start::run(pass)
}

impl Scene {
    /// A scene in which nothing exists but the preview.
    pub fn new(now: Timestamp, preview: Arc<CelldPreview>) -> Self {
        Self {
            now,
            preview,
            neighbours: Neighbours::default(),
            child: None,
            source: None,
            reservations: BTreeMap::new(),
            is_live: false,
            can_wake: None,
            is_tried: false,
            refusal: None,
            told: Vec::new(),
        }
    }

    /// Whether the rest of the namespace has a say in whether the preview gets its fleet.
    pub fn needs_census(&self) -> bool {
        let has_ended = self.preview.status.as_ref().and_then(|status| status.phase) == Some(PreviewPhase::Expired);
        self.neighbours.policy.is_some() && self.own_child().is_none() && !has_ended
    }

    /// The fleet that the pool offers under the name that the seed asks for.
    pub fn source_ref(&self) -> Option<&SourceFleet> {
        let (seed, seeding) = (self.preview.spec.seed.as_ref()?, self.pool()?.seeding.as_ref()?);
        seeding.sources.iter().find(|source| source.name == seed.source).map(|source| &source.fleet_ref)
    }

    /// The reservations that bear on the preview, once its parent, its child and its source are known.
    pub fn reservation_names(&self) -> Vec<String> {
        let pool = self.pool().map(|pool| reservation::name(&pool.storage.bucket, None));
        let source = self
            .source
            .iter()
            .flat_map(|source| [reservation::name_for(source), reservation::name(&source.spec.storage.bucket, None)]);
        let mut names: Vec<_> = pool.into_iter().chain(self.prefix_reservation_name()).chain(source).collect();
        names.dedup();
        names
    }

    fn pool(&self) -> Option<&Previews> {
        self.neighbours.parent.as_ref()?.spec.previews.as_ref()
    }

    fn policy(&self) -> Option<&PolicySpec> {
        self.neighbours.policy.as_ref().map(|policy| &policy.spec)
    }

    fn own_child(&self) -> Option<&CelldFleet> {
        // `--cascade=orphan` takes the reference away. Such a fleet would outlive every limit.
        let is_orphaned = |child: &CelldFleet| {
            self.preview.metadata.deletion_timestamp.is_some()
                && child.metadata.owner_references.iter().flatten().next().is_none()
                && child.spec.storage.prefix.as_deref() == Some(child.name())
        };
        self.child
            .as_deref()
            .filter(|child| facts::is_controlled_by(&child.metadata, &*self.preview) || is_orphaned(child))
    }

    fn prefix_reservation_name(&self) -> Option<String> {
        let noted = || self.preview.annotation(PREVIEW_SEED_RESERVATION).map(str::to_owned);
        let derived = || Some(reservation::name(&self.pool()?.storage.bucket, Some(&self.preview.fleet_name())));
        self.own_child().map(reservation::name_for).or_else(noted).or_else(derived)
    }

    fn prefix_reservation(&self) -> Option<&Arc<CelldStorageReservation>> {
        self.reservations.get(&self.prefix_reservation_name()?)
    }

    /// The reservation whose seed is addressed to this preview.
    fn seed(&self) -> Option<&Arc<CelldStorageReservation>> {
        self.prefix_reservation().filter(|stored| {
            stored.spec.fleet_namespace == self.preview.namespace()
                && stored.spec.initialization.as_ref().is_some_and(|seed| seed.target.preview_uid == self.preview.uid())
        })
    }

    fn has_begun(&self) -> bool {
        self.preview.annotation(PREVIEW_FLEET_CREATED).is_some()
    }
}

#[derive(Clone, Copy)]
struct Pass<'a> {
    scene: &'a Scene,
    opinion: &'a Opinion,
    options: &'a Options,
    preview: &'a CelldPreview,
    lifetime: &'a Lifetime,
}

impl<'a> Pass<'a> {
    fn status(self) -> Option<&'a PreviewStatus> {
        self.preview.status.as_ref()
    }

    fn is_deleted(self) -> bool {
        self.preview.metadata.deletion_timestamp.is_some()
    }

    fn has_finalizer(self) -> bool {
        self.preview.metadata.finalizers.iter().flatten().any(|name| name == celld_api::names::PREVIEW_FINALIZER)
    }

    fn require_live(self) -> Flow {
        if self.scene.is_live { Ok(()) } else { act(Action::ReadLive) }
    }

    /// Takes an action, unless it has failed: then it gives this standing, or one that says that it will pass.
    fn attempt<T>(self, action: Action, phase: PreviewPhase, reason: &str, what: &str) -> Flow<T> {
        let Some(Refusal { is_definite, words }) = &self.scene.refusal else { return act(action) };
        let is_passing = !is_definite && phase == PreviewPhase::Blocked;
        let (phase, reason) = if is_passing { (PreviewPhase::Pending, "AwaitingFleet") } else { (phase, reason) };
        stop(phase, reason, format!("{what}: {words}"))
    }

    fn tell(self, notice: Notice) -> Result<(), Box<Action>> {
        if self.scene.told.contains(&notice.name) { Ok(()) } else { Err(Action::Tell(notice).into()) }
    }
}

/// A phase, with the reason and the message for it. Programs match on the reasons.
#[derive(Clone, Debug)]
struct Standing {
    phase: PreviewPhase,
    reason: String,
    message: String,
}

enum Stop {
    Act(Box<Action>),
    Report(Standing),
}

impl From<Box<Action>> for Stop {
    fn from(action: Box<Action>) -> Self {
        Self::Act(action)
    }
}

type Flow<T = ()> = Result<T, Stop>;

fn act<T>(action: Action) -> Flow<T> {
    Err(Stop::Act(action.into()))
}

fn stop<T>(phase: PreviewPhase, reason: &str, message: impl Into<String>) -> Flow<T> {
    Err(Stop::Report(Standing { phase, reason: reason.to_owned(), message: message.into() }))
}

fn blocked<T>(reason: &str, message: impl Into<String>) -> Flow<T> {
    stop(PreviewPhase::Blocked, reason, message)
}

fn time(text: Option<&String>) -> Option<Timestamp> {
    text?.parse().ok()
}
