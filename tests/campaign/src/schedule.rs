//! A schedule is derived from a seed.

use std::{fmt, ops::Range};

use proptest::{
    collection::vec,
    sample::select,
    strategy::{Strategy, ValueTree},
    test_runner::{Config, RngAlgorithm, TestRng, TestRunner},
};

/// Scripts repeat, so that few runs with no fault are needed.
const SCRIPTS: u64 = 79;
/// This many scripts use only steps that suit every layout, so that Bucket fleets have their share.
const SCRIPTS_FOR_EVERY_LAYOUT: u64 = 15;
/// The seeds from this one on have a script with a route, a preview and edits of the configuration.
const FIRST_PLATFORM_SEED: u64 = 500;
/// In those scripts, the fault is injected at one of these API writes. Most of the earlier writes create the fleet.
const PLATFORM_SCRIPT_WRITES: Range<u64> = 15..75;
/// The seeds from this one on have a script that stops the fleet, upgrades it with `StopAll` and grows its disks.
const FIRST_MAINTENANCE_SEED: u64 = 550;
/// In those scripts, the fault is injected at one of these API writes.
const MAINTENANCE_SCRIPT_WRITES: Range<u64> = 20..65;
/// The seeds from this one on kill the operator before and after each API write of one such script, in turn.
const FIRST_MAINTENANCE_KILL_SEED: u64 = 600;
/// The script with this number is the one that those seeds run.
const MAINTENANCE_KILL_SCRIPT: u64 = FIRST_MAINTENANCE_KILL_SEED;
/// A whole campaign has this many seeds.
pub const SEEDS: u64 = FIRST_MAINTENANCE_KILL_SEED + 2 * EXHAUSTIVE_SCRIPT_WRITES;
/// An exhaustive script causes at most this many API writes, not counting statuses and Events. Five hundred seeds kill
/// the operator before and after each of those writes.
pub const EXHAUSTIVE_SCRIPT_WRITES: u64 = 40;
/// Every script causes at least this many API writes, counting statuses and Events.
const MIN_SCRIPT_WRITES: u64 = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Deployment,
    Ordered,
    Persistent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Edit,
    ScaleOut,
    ScaleIn,
    /// The fleet gets an image that cannot be pulled, and the edit is reverted hours later.
    BadImage,
    /// The fleet gets an edit that validation refuses, and the edit is reverted.
    BadEdit,
    SwapPlugin,
    /// Another fleet is created with the same bucket.
    ConflictingFleet,
    /// The fleet is deleted, and created again under its name.
    Recreate,
    LoseNode,
    LoseDisk,
    /// A member stays down until its disk is replaced.
    CorruptDisk,
    /// A member is due for a new disk, and recovers while the delete of its Pod is on its way.
    LateRecovery,
    /// A member is due for a new disk, and a second member goes down while the caches are stale.
    TwoDown,
    /// The fleet's namespace is deleted.
    DeleteNamespace,
    /// The fleet gets an image that crashes on a disk with data and starts on a fresh one, and the edit is reverted.
    CrashingImage,
    /// Every claim is deleted during a bucket outage, and the volumes are then rescued as the manual says.
    DeleteClaims,
    /// A member's Pod is deleted while every node is cordoned.
    CordonedNodes,
    /// The count is raised while every node is cordoned, and lowered again.
    UndoScaleOut,
    /// A member waits for the Secret of a volume.
    MissingSecret,
    /// A member crashes for a few seconds on a node whose clock is an hour behind.
    SlowClock,
    /// A member's volume attaches to no node.
    UnattachableDisk,
    /// A second edit comes while the first is restarting member 0.
    TwoEdits,
    /// An edit is reverted while it is restarting member 1.
    RevertDuringRoll,
    /// An edit comes while member 0 is down.
    EditWhileDown,
    /// Member 0's Pod is deleted while a bad image has stopped the roll at the top member.
    RecreatedPod,
    /// The reservation is deleted while another fleet waits for the bucket.
    DeleteReservation,
    /// The bucket is down for an hour.
    BucketOutage,
    /// A capacity plugin adds a member, the reservation is deleted, and the plugin removes that member again.
    PluginScaling,
    /// A zone that `Strict` placement needs is down for an hour.
    ZoneOutage,
    /// A zone is down under `Relaxed` placement, so its member can get a fresh disk in another zone.
    DiskInLostZone,
    /// The fleet is deleted with `--cascade=orphan`.
    OrphanDelete,
    /// The fleet is deleted while its bucket is down and its members crash.
    DeleteWhileDown,
    /// The fleet gets an Ingress, and then an HTTPRoute in its place.
    SwitchRoute,
    /// The fleet gets a pool, and a preview of it is created, becomes Ready and is deleted.
    Preview,
    /// The configuration gets a plugin and then an error, and the ConfigMap with the saved configuration is deleted.
    EditConfiguration,
    /// The fleet is stopped, and started again.
    Stop,
    /// The fleet moves between two versions of celld that must not run side by side.
    StopAll,
    /// `storage.sizeGiB` is raised.
    GrowDisks,
}

impl Step {
    const PLATFORM: [Self; 3] = [Self::SwitchRoute, Self::Preview, Self::EditConfiguration];
    const MAINTENANCE: [Self; 3] = [Self::StopAll, Self::Stop, Self::GrowDisks];
    const ALL: [Self; 32] = {
        #[allow(clippy::enum_glob_use)]
        use Step::*;
        [
            Edit,
            ScaleOut,
            ScaleIn,
            BadImage,
            BadEdit,
            SwapPlugin,
            ConflictingFleet,
            Recreate,
            DeleteNamespace,
            LoseNode,
            LoseDisk,
            CorruptDisk,
            LateRecovery,
            TwoDown,
            CrashingImage,
            DeleteClaims,
            CordonedNodes,
            UndoScaleOut,
            MissingSecret,
            SlowClock,
            UnattachableDisk,
            TwoEdits,
            RevertDuringRoll,
            EditWhileDown,
            RecreatedPod,
            DeleteReservation,
            BucketOutage,
            PluginScaling,
            ZoneOutage,
            DiskInLostZone,
            OrphanDelete,
            DeleteWhileDown,
        ]
    };

    /// Returns true if the step leaves no fleet, and so must end its script.
    pub fn is_last(self) -> bool {
        matches!(self, Self::DeleteNamespace | Self::OrphanDelete | Self::DeleteWhileDown)
    }

    /// Returns true if the step must begin its script, because only a new fleet has exactly one member in its second zone.
    fn is_first(self) -> bool {
        matches!(self, Self::ZoneOutage | Self::DiskInLostZone)
    }

    fn adds_members(self) -> bool {
        matches!(self, Self::ScaleOut | Self::PluginScaling)
    }

    fn suits_every_layout(self) -> bool {
        #[allow(clippy::enum_glob_use)]
        use Step::*;
        matches!(
            self,
            Edit | ScaleOut
                | ScaleIn
                | BadImage
                | BadEdit
                | SwapPlugin
                | ConflictingFleet
                | Recreate
                | DeleteNamespace
                | UndoScaleOut
                | DeleteReservation
                | PluginScaling
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    KilledBeforeWrite,
    KilledAfterWrite,
    LostReply,
    Status(u16),
    StaleCaches,
    DroppedWatches,
    ExpiredWatches,
    SilentWatches,
    ApiServerRestart,
    PausedLeader,
}

/// Of every [`SEEDS_PER_CYCLE`] consecutive seeds, this many get this fault.
struct FaultWeight {
    fault: Fault,
    seeds: u64,
    uses_exhaustive_script: bool,
}

/// The seeds of [`FAULT_WEIGHTS`] add up to this number.
const SEEDS_PER_CYCLE: u64 = 50;

/// The slow faults come first, and have few seeds.
const FAULT_WEIGHTS: [FaultWeight; 14] = [
    FaultWeight { fault: Fault::SilentWatches, seeds: 1, uses_exhaustive_script: false },
    FaultWeight { fault: Fault::ApiServerRestart, seeds: 1, uses_exhaustive_script: false },
    FaultWeight { fault: Fault::PausedLeader, seeds: 1, uses_exhaustive_script: false },
    FaultWeight { fault: Fault::KilledBeforeWrite, seeds: 4, uses_exhaustive_script: true },
    FaultWeight { fault: Fault::KilledAfterWrite, seeds: 4, uses_exhaustive_script: true },
    FaultWeight { fault: Fault::KilledBeforeWrite, seeds: 1, uses_exhaustive_script: false },
    FaultWeight { fault: Fault::KilledAfterWrite, seeds: 2, uses_exhaustive_script: false },
    FaultWeight { fault: Fault::LostReply, seeds: 8, uses_exhaustive_script: false },
    FaultWeight { fault: Fault::Status(409), seeds: 5, uses_exhaustive_script: false },
    FaultWeight { fault: Fault::Status(429), seeds: 4, uses_exhaustive_script: false },
    FaultWeight { fault: Fault::Status(500), seeds: 5, uses_exhaustive_script: false },
    FaultWeight { fault: Fault::StaleCaches, seeds: 6, uses_exhaustive_script: false },
    FaultWeight { fault: Fault::DroppedWatches, seeds: 4, uses_exhaustive_script: false },
    FaultWeight { fault: Fault::ExpiredWatches, seeds: 4, uses_exhaustive_script: false },
];

/// Returns the weight that a seed falls into, and the seed's index among the seeds of that weight in one cycle.
fn weight_of(seed: u64) -> (&'static FaultWeight, u64) {
    let mut index = seed % SEEDS_PER_CYCLE;
    for weight in &FAULT_WEIGHTS {
        if index < weight.seeds {
            return (weight, index);
        }
        index -= weight.seeds;
    }
    unreachable!("the weights add up to SEEDS_PER_CYCLE")
}

/// A script lists what is done to one fleet between its creation and its deletion.
#[derive(Clone, Debug)]
pub struct Script {
    pub number: u64,
    pub layout: Layout,
    pub steps: Vec<Step>,
}

/// A schedule combines a script with at most one fault.
#[derive(Clone, Debug)]
pub struct Schedule {
    pub(crate) seed: u64,
    pub(crate) script: Script,
    pub(crate) fault: Option<Fault>,
    /// The fault is injected after the operator has made this many API writes.
    pub(crate) writes_before_fault: u64,
}

impl Schedule {
    /// The same seed always gives the same schedule.
    pub fn from_seed(seed: u64) -> Self {
        let (weight, index) = weight_of(seed);
        if let Some(index) = seed.checked_sub(FIRST_MAINTENANCE_KILL_SEED) {
            let script = Script {
                number: MAINTENANCE_KILL_SCRIPT,
                layout: Layout::Persistent,
                steps: Step::MAINTENANCE.to_vec(),
            };
            let fault = if index % 2 == 0 { Fault::KilledBeforeWrite } else { Fault::KilledAfterWrite };
            return Self {
                seed,
                script,
                fault: Some(fault),
                writes_before_fault: index / 2 % EXHAUSTIVE_SCRIPT_WRITES,
            };
        }
        if seed >= FIRST_MAINTENANCE_SEED {
            let script = Script::rotated(FIRST_MAINTENANCE_SEED, Step::MAINTENANCE, seed);
            let writes_before_fault = generate(seed, MAINTENANCE_SCRIPT_WRITES);
            return Self { seed, script, fault: Some(weight.fault), writes_before_fault };
        }
        if seed >= FIRST_PLATFORM_SEED {
            let writes_before_fault = generate(seed, PLATFORM_SCRIPT_WRITES);
            return Self {
                seed,
                script: Script::rotated(FIRST_PLATFORM_SEED, Step::PLATFORM, seed),
                fault: Some(weight.fault),
                writes_before_fault,
            };
        }
        let script =
            if weight.uses_exhaustive_script { Script::exhaustive() } else { Script::numbered(seed % SCRIPTS) };
        let writes_before_fault = if weight.uses_exhaustive_script {
            (seed / SEEDS_PER_CYCLE * weight.seeds + index) % EXHAUSTIVE_SCRIPT_WRITES
        } else {
            generate(seed, 0..MIN_SCRIPT_WRITES + 3 * script.steps.len() as u64)
        };
        Self { seed, script, fault: Some(weight.fault), writes_before_fault }
    }

    /// Returns one schedule for each step, which runs only that step on a PersistentFleet, with no fault.
    pub fn each_step() -> Vec<Self> {
        let mut schedules = Vec::new();
        for (index, step) in (0..).zip(Step::ALL.into_iter().chain(Step::PLATFORM).chain(Step::MAINTENANCE)) {
            let script = Script { number: SCRIPTS + 1 + index, layout: Layout::Persistent, steps: vec![step] };
            schedules.push(Self { seed: index, script, fault: None, writes_before_fault: 0 });
        }
        schedules
    }

    pub(crate) fn without_fault(&self) -> Self {
        Self { fault: None, ..self.clone() }
    }

    pub(crate) fn has_exhaustive_script(&self) -> bool {
        [SCRIPTS, MAINTENANCE_KILL_SCRIPT].contains(&self.script.number)
    }

    pub(crate) fn can_restart_operator(&self) -> bool {
        use Fault::{ApiServerRestart, KilledAfterWrite, KilledBeforeWrite, PausedLeader};
        matches!(self.fault, Some(KilledBeforeWrite | KilledAfterWrite | ApiServerRestart | PausedLeader))
    }
}

impl Script {
    /// This script causes every kind of API write for a PersistentFleet. The operator is killed at each write in turn.
    fn exhaustive() -> Self {
        Self {
            number: SCRIPTS,
            layout: Layout::Persistent,
            steps: vec![Step::Edit, Step::SwapPlugin, Step::CorruptDisk, Step::ScaleIn],
        }
    }

    /// Returns one of three scripts with these steps. Each has another layout, and begins with another step.
    fn rotated(first_number: u64, steps: [Step; 3], seed: u64) -> Self {
        let variant = usize::try_from(seed % 3).unwrap_or_default();
        let mut steps = steps.to_vec();
        steps.rotate_left(variant);
        let layout = [Layout::Deployment, Layout::Ordered, Layout::Persistent][variant];
        Self { number: first_number + seed % 3, layout, steps }
    }

    /// The scripts begin with each step in turn, and continue with random steps.
    fn numbered(number: u64) -> Self {
        let mut choices = Step::ALL.to_vec();
        if number >= SCRIPTS - SCRIPTS_FOR_EVERY_LAYOUT {
            choices.retain(|step| step.suits_every_layout());
        }
        let first = choices[usize::try_from(number).unwrap_or_default() % choices.len()];
        // Under `Strict` placement, a worker's three nodes have room for three members.
        let may_follow = |step: &Step| !step.is_first() && (first != Step::ZoneOutage || !step.adds_members());
        let later: Vec<_> = choices.into_iter().filter(may_follow).collect();
        let mut steps = generate(number, vec(select(later), 1..=2));
        steps.insert(0, first);
        steps.sort_by_key(|step| step.is_last());
        steps.dedup_by(|next, step| next == step || step.is_last());
        let layout = if steps.iter().all(|step| step.suits_every_layout()) {
            generate(!number, select(&[Layout::Deployment, Layout::Ordered, Layout::Persistent][..]))
        } else {
            Layout::Persistent
        };
        Self { number, layout, steps }
    }
}

/// Returns the value that the strategy generates from this seed.
fn generate<S: Strategy>(seed: u64, strategy: S) -> S::Value {
    let rng = TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4));
    let tree = strategy
        .new_tree(&mut TestRunner::new_with_rng(Config { failure_persistence: None, ..Config::default() }, rng));
    tree.expect("these strategies reject nothing").current()
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Script { layout, steps, .. } = &self.script;
        match self.fault {
            Some(fault) => {
                write!(f, "seed {}: {layout:?} {steps:?}, {fault:?} at write {}", self.seed, self.writes_before_fault)
            }
            None => write!(f, "the script of seed {}: {layout:?} {steps:?}", self.seed),
        }
    }
}
