//! What a seed stands for.

use std::fmt;

use proptest::{
    collection::vec,
    sample::select,
    strategy::{Strategy, ValueTree},
    test_runner::{Config, RngAlgorithm, TestRng, TestRunner},
};

/// Scripts repeat, so that few runs with no fault are needed.
const SCRIPTS: u64 = 79;
/// So many of them take only steps that suit every layout, so that Bucket fleets have their share.
const SCRIPTS_FOR_EVERY_LAYOUT: u64 = 15;
/// At least the writes of the tour, statuses and Events aside. Five hundred seeds reach each, before and after.
pub const TOUR_WRITES: u64 = 40;
/// Every script makes at least this many, those included.
const LEAST_WRITES: u64 = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Deployment,
    Ordered,
    Persistent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Edit,
    Grow,
    Shrink,
    /// An image that cannot be pulled, for an hour, and its revert.
    BadImage,
    /// An edit that validation refuses, and its revert.
    BadEdit,
    SwapPlugin,
    /// Another fleet that wants the bucket.
    Rival,
    /// The fleet is deleted, and made again under its name.
    Recreate,
    LoseNode,
    LoseDisk,
    /// A member stays down until its disk is replaced.
    CorruptDisk,
    /// The same, and it recovers while the delete of its Pod is on its way.
    LateRecovery,
    /// The same, and a second member goes down unseen by the caches.
    TwoDown,
    /// It ends the script.
    DeleteNamespace,
    /// An image that crashes on a disk with data and starts on a fresh one, and its revert.
    CrashingImage,
    /// Every claim is deleted during a bucket outage, and the volumes are then rescued as the manual says.
    DeleteClaims,
    /// A member's Pod is deleted while no node takes a Pod.
    FullPool,
    /// The count is raised while no node takes a Pod, and lowered again.
    UndoGrowth,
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
    /// A zone that `Strict` placement needs is down for an hour. It begins the script.
    ZoneOutage,
    /// The same under `Relaxed` placement, which leaves a fresh disk somewhere to go. It begins the script.
    StrandedDisk,
    /// The fleet is deleted with `--cascade=orphan`. It ends the script.
    OrphanDelete,
    /// The fleet is deleted while its bucket is down and its members crash. It ends the script.
    DeleteWhileDown,
}

impl Step {
    const ALL: [Self; 32] = {
        #[allow(clippy::enum_glob_use)]
        use Step::*;
        [
            Edit,
            Grow,
            Shrink,
            BadImage,
            BadEdit,
            SwapPlugin,
            Rival,
            Recreate,
            DeleteNamespace,
            LoseNode,
            LoseDisk,
            CorruptDisk,
            LateRecovery,
            TwoDown,
            CrashingImage,
            DeleteClaims,
            FullPool,
            UndoGrowth,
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
            StrandedDisk,
            OrphanDelete,
            DeleteWhileDown,
        ]
    };

    /// Whether no fleet is left after it.
    pub fn is_last(self) -> bool {
        matches!(self, Self::DeleteNamespace | Self::OrphanDelete | Self::DeleteWhileDown)
    }

    /// Whether it needs a new fleet, which has exactly one member in its second zone.
    fn is_first(self) -> bool {
        matches!(self, Self::ZoneOutage | Self::StrandedDisk)
    }

    fn adds_members(self) -> bool {
        matches!(self, Self::Grow | Self::PluginScaling)
    }

    fn suits_every_layout(self) -> bool {
        #[allow(clippy::enum_glob_use)]
        use Step::*;
        matches!(
            self,
            Edit | Grow
                | Shrink
                | BadImage
                | BadEdit
                | SwapPlugin
                | Rival
                | Recreate
                | DeleteNamespace
                | UndoGrowth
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

/// How many of every fifty seeds have each fault, and whether on the tour. Slow faults come first, and are few.
const WHEEL: [(Fault, usize, bool); 14] = [
    (Fault::SilentWatches, 1, false),
    (Fault::ApiServerRestart, 1, false),
    (Fault::PausedLeader, 1, false),
    (Fault::KilledBeforeWrite, 4, true),
    (Fault::KilledAfterWrite, 4, true),
    (Fault::KilledBeforeWrite, 1, false),
    (Fault::KilledAfterWrite, 2, false),
    (Fault::LostReply, 8, false),
    (Fault::Status(409), 5, false),
    (Fault::Status(429), 4, false),
    (Fault::Status(500), 5, false),
    (Fault::StaleCaches, 6, false),
    (Fault::DroppedWatches, 4, false),
    (Fault::ExpiredWatches, 4, false),
];

/// What is done to one fleet, between its creation and its deletion.
#[derive(Clone, Debug)]
pub struct Script {
    pub number: u64,
    pub layout: Layout,
    pub steps: Vec<Step>,
}

/// A script and a fault.
#[derive(Clone, Debug)]
pub struct Schedule {
    pub(crate) seed: u64,
    pub(crate) script: Script,
    pub(crate) fault: Option<Fault>,
    /// Which write of the operator's sets the fault off.
    pub(crate) at: u64,
}

impl Schedule {
    /// The same seed always gives the same schedule.
    pub fn of(seed: u64) -> Self {
        let slots = WHEEL
            .iter()
            .flat_map(|(fault, count, is_tour)| (0..*count).map(move |index| (*fault, *count, index, *is_tour)));
        let slots: Vec<_> = slots.collect();
        let (fault, count, index, is_tour) = slots[usize::try_from(seed % 50).unwrap_or_default()];
        let (script, at) = if is_tour {
            (Script::tour(), (seed / 50 * count as u64 + index as u64) % TOUR_WRITES)
        } else {
            let script = Script::numbered(seed % SCRIPTS);
            let at = draw(seed, 0..LEAST_WRITES + 3 * script.steps.len() as u64);
            (script, at)
        };
        Self { seed, script, fault: Some(fault), at }
    }

    /// For each step, a PersistentFleet that takes only that step, with no fault.
    pub fn each_step() -> Vec<Self> {
        let schedule = |(index, step): (u64, Step)| {
            let script = Script { number: SCRIPTS + 1 + index, layout: Layout::Persistent, steps: vec![step] };
            Self { seed: index, script, fault: None, at: 0 }
        };
        (0..).zip(Step::ALL).map(schedule).collect()
    }

    pub(crate) fn without_fault(&self) -> Self {
        Self { fault: None, ..self.clone() }
    }

    pub(crate) fn is_tour(&self) -> bool {
        self.script.number == SCRIPTS
    }

    pub(crate) fn replaces_the_operator(&self) -> bool {
        use Fault::{ApiServerRestart, KilledAfterWrite, KilledBeforeWrite, PausedLeader};
        matches!(self.fault, Some(KilledBeforeWrite | KilledAfterWrite | ApiServerRestart | PausedLeader))
    }
}

impl Script {
    /// It has each kind of write that a PersistentFleet's life has, and the operator is killed at one after another.
    fn tour() -> Self {
        Self {
            number: SCRIPTS,
            layout: Layout::Persistent,
            steps: vec![Step::Edit, Step::SwapPlugin, Step::CorruptDisk, Step::Shrink],
        }
    }

    /// The scripts begin with each step in turn, and go on at random.
    fn numbered(number: u64) -> Self {
        let mut choices = Step::ALL.to_vec();
        if number >= SCRIPTS - SCRIPTS_FOR_EVERY_LAYOUT {
            choices.retain(|step| step.suits_every_layout());
        }
        let first = choices[usize::try_from(number).unwrap_or_default() % choices.len()];
        // Under `Strict` placement, a lane's three nodes have room for three members.
        let may_follow = |step: &Step| !step.is_first() && (first != Step::ZoneOutage || !step.adds_members());
        let later: Vec<_> = choices.into_iter().filter(may_follow).collect();
        let mut steps = draw(number, vec(select(later), 1..=2));
        steps.insert(0, first);
        steps.sort_by_key(|step| step.is_last());
        steps.dedup_by(|next, step| next == step || step.is_last());
        let layout = if steps.iter().all(|step| step.suits_every_layout()) {
            draw(!number, select(&[Layout::Deployment, Layout::Ordered, Layout::Persistent][..]))
        } else {
            Layout::Persistent
        };
        Self { number, layout, steps }
    }
}

fn draw<S: Strategy>(seed: u64, strategy: S) -> S::Value {
    let rng = TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4));
    let tree = strategy
        .new_tree(&mut TestRunner::new_with_rng(Config { failure_persistence: None, ..Config::default() }, rng));
    tree.expect("these strategies reject nothing").current()
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Script { layout, steps, .. } = &self.script;
        match self.fault {
            Some(fault) => write!(f, "seed {}: {layout:?} {steps:?}, {fault:?} at write {}", self.seed, self.at),
            None => write!(f, "the script of seed {}: {layout:?} {steps:?}", self.seed),
        }
    }
}
