//! What a seed stands for.

use std::fmt;

use proptest::{
    collection::vec,
    sample::select,
    strategy::{Strategy, ValueTree},
    test_runner::{Config, RngAlgorithm, TestRng, TestRunner},
};

/// Scripts repeat, so that few runs with no fault are needed.
const SCRIPTS: u64 = 41;
/// At least the writes of the tour, statuses and Events aside. Five hundred seeds reach each, before and after.
pub const TOUR_WRITES: u64 = 30;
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
    (Fault::KilledBeforeWrite, 3, true),
    (Fault::KilledAfterWrite, 3, true),
    (Fault::KilledBeforeWrite, 1, false),
    (Fault::KilledAfterWrite, 2, false),
    (Fault::LostReply, 10, false),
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
        use Step::{
            BadEdit, BadImage, CorruptDisk, DeleteNamespace, Edit, Grow, LateRecovery, LoseDisk, LoseNode, Recreate,
            Rival, Shrink, SwapPlugin, TwoDown,
        };
        const STEPS: [Step; 14] = [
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
        ];
        let mut steps = draw(number, vec(select(&STEPS[..]), 1..=2));
        steps.insert(0, STEPS[usize::try_from(number).unwrap_or_default() % STEPS.len()]);
        steps.sort_by_key(|step| *step == DeleteNamespace);
        steps.dedup();
        let needs_disks = steps.iter().any(|step| STEPS[9..].contains(step));
        let layout = if needs_disks {
            Layout::Persistent
        } else {
            draw(!number, select(&[Layout::Deployment, Layout::Ordered, Layout::Persistent][..]))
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
