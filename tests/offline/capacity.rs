//! Tests the built-in capacity policy, one observation at a time. The policy runs natively here, and as a component in
//! `simulate`.

use celld_sdk::{
    capacity::{Action, CapacityPolicy, Decision, Input, State, Verdict},
    testing,
};
use serde_json::{Value, json};

use crate::support::assert_has;

const HOT: [u64; 3] = [250, 100, 100];
const QUIET: [u64; 4] = [40; 4];

struct Policy {
    parameters: Value,
    seconds: i64,
    state: Option<State>,
    last_action: Option<Action>,
}

impl Policy {
    fn new(parameters: Value) -> Self {
        Self { parameters, seconds: 0, state: None, last_action: None }
    }

    fn now(&self) -> i64 {
        testing::NOW + self.seconds * 1000
    }

    fn after(&mut self, seconds: i64, cpu: &[u64], change: impl FnOnce(&mut Input)) -> Decision {
        self.seconds += seconds;
        let mut input = testing::capacity_input(testing::fleet(json!({"capacity": self.parameters})), cpu);
        (input.now, input.state, input.last_action) = (self.now(), self.state.take(), self.last_action);
        for sample in &mut input.samples {
            let (usage, runtime) = (sample.usage.as_mut().unwrap(), sample.runtime.as_mut().unwrap());
            [usage.sampled_at, usage.received_at, runtime.sampled_at, runtime.received_at] = [self.now(); 4];
        }
        change(&mut input);
        let decision = celld_capacity::Builtin::default().decide(&input).unwrap();
        self.state.clone_from(&decision.state);
        decision
    }

    fn observe(&mut self, cpu: &[u64]) -> Decision {
        self.after(15, cpu, |_| ())
    }

    /// Observes the same load this many times, and returns each reason with how often it came in a row.
    fn observe_repeatedly(&mut self, times: usize, cpu: &[u64]) -> String {
        let reasons: Vec<_> = (0..times).map(|_| self.observe(cpu).reason).collect();
        reasons.chunk_by(|a, b| a == b).map(|run| format!("{}*{}", run[0], run.len())).collect::<Vec<_>>().join(" ")
    }

    fn act(&mut self, before: u32, after: u32, manual: bool) {
        self.last_action = Some(Action { at: self.now(), before, after, manual });
    }
}

#[test]
fn the_third_hot_observation_and_the_forty_first_quiet_one_recommend() {
    assert_eq!(Policy::new(json!({})).observe_repeatedly(4, &HOT), "StabilizingOut*2 ScaleOutRecommended*2");
    assert_eq!(Policy::new(json!({})).observe_repeatedly(41, &QUIET), "StabilizingIn*40 ScaleInRecommended*1");
    assert_eq!(Policy::new(json!({})).observe_repeatedly(2, &[199, 80, 10]), "WithinThresholds*2");
}

#[test]
fn a_metrics_server_that_samples_every_minute_is_enough_to_scale() {
    // The kubelet's readings are up to 15 seconds old when they are collected, so windows vary around a minute.
    let seconds_until = |wanted: Verdict, cpu: &[u64]| {
        let mut policy = Policy::new(json!({}));
        for _ in 0..60 {
            let minute = (policy.seconds + 15) / 60;
            let (reading_age, window) = if minute % 2 == 0 { (15, 45) } else { (0, 75) };
            let decision = policy.after(15, cpu, |input| {
                for usage in input.samples.iter_mut().map(|sample| sample.usage.as_mut().unwrap()) {
                    usage.sampled_at = testing::NOW + (minute * 60 - reading_age) * 1000;
                    usage.window_ms = window * 1000;
                }
            });
            assert_ne!(decision.reason, "IncompleteMetrics", "{}", decision.message);
            if decision.verdict == wanted {
                return Some(policy.seconds);
            }
        }
        None
    };
    assert_eq!(seconds_until(Verdict::Target(4), &HOT), Some(120));
    assert_eq!(seconds_until(Verdict::Target(3), &QUIET), Some(660));
}

#[test]
fn steps_and_bounds_are_kept() {
    let last = |parameters, times, cpu: &[u64]| {
        let mut policy = Policy::new(parameters);
        policy.observe_repeatedly(times, cpu);
        let decision = policy.observe(cpu);
        (decision.reason, decision.verdict)
    };
    assert_eq!(
        last(json!({"scaleOutStep": 4, "maxReplicas": 6}), 2, &HOT),
        ("ScaleOutRecommended".into(), Verdict::Target(6))
    );
    assert_eq!(last(json!({"scaleOutStep": 4}), 40, &QUIET), ("ScaleInRecommended".into(), Verdict::Target(3)));
    assert_eq!(last(json!({"minReplicas": 5}), 2, &QUIET), ("ScaleOutRecommended".into(), Verdict::Target(5)));
    assert_eq!(last(json!({"maxReplicas": 3}), 2, &HOT), ("AtMaximum".into(), Verdict::Hold));
    assert_eq!(last(json!({"minReplicas": 4}), 40, &QUIET), ("AtMinimum".into(), Verdict::Hold));
}

#[test]
fn a_window_stays_open_through_a_cooldown() {
    let mut policy = Policy::new(json!({}));
    policy.act(2, 3, true);
    assert_eq!(policy.observe_repeatedly(20, &HOT), "StabilizingOut*2 RateLimited*17 ScaleOutRecommended*1");
}

#[test]
fn pressure_and_backlog_are_demand_too() {
    let strains: [fn(&mut celld_sdk::capacity::Runtime); 4] = [
        |state| state.pressured = true,
        |state| state.memory_headroom = false,
        |state| state.restoring = 1,
        |state| state.capacity_waiting = 1,
    ];
    for strain in strains {
        assert_eq!(
            Policy::new(json!({})).after(15, &QUIET, |input| strain(input.samples[1].runtime.as_mut().unwrap())).reason,
            "StabilizingOut"
        );
    }
}

#[test]
fn missing_data_is_unknown_and_names_the_member_and_the_source() {
    let mut policy = Policy::new(json!({"provisioningTimeoutSeconds": 60}));
    policy.observe_repeatedly(2, &HOT);
    let unmeasured = policy.after(15, &HOT, |input| input.samples[2].usage = Err("it has no sample".into()));
    assert_has(
        &format!("{} {}", unmeasured.reason, unmeasured.message),
        &["IncompleteMetrics", "shop-2, Metrics Server: it has no sample"],
    );
    assert_eq!(policy.observe(&HOT).reason, "StabilizingOut");

    let silence = |input: &mut Input| input.samples[1].runtime = Err("it cannot be reached".into());
    let pending = policy.after(15, &HOT, silence);
    assert_has(&format!("{} {}", pending.reason, pending.message), &["PendingCapacity", "shop-1, /state"]);
    assert_eq!(pending.coverage.map(|counts| (counts.useful, counts.pending, counts.covered)), Some((2, 1, 2)));
    assert_eq!(
        [45, 15].map(|seconds| policy.after(seconds, &HOT, silence).reason),
        ["PendingCapacity", "IneffectiveCapacity"]
    );
    assert_eq!(policy.observe(&HOT).reason, "StabilizingOut");
}

#[test]
fn a_sample_must_be_fresh_within_a_little_skew() {
    let reason = |shift_ms: i64| {
        Policy::new(json!({}))
            .after(15, &HOT, |input| input.samples[0].usage.as_mut().unwrap().sampled_at += shift_ms)
            .reason
    };
    assert_eq!([3000, -45_000].map(reason), ["StabilizingOut"; 2]);
    assert_eq!([6000, -45_001].map(reason), ["IncompleteMetrics"; 2]);
}

#[test]
fn a_repeated_sample_is_skipped_and_keeps_the_window() {
    let mut policy = Policy::new(json!({}));
    policy.observe_repeatedly(2, &HOT);
    assert_eq!(
        policy.after(15, &HOT, |input| input.samples[0].usage.as_mut().unwrap().sampled_at -= 15_000).reason,
        "RepeatedSamples"
    );
    assert_eq!(policy.observe(&HOT).reason, "ScaleOutRecommended");
}

#[test]
fn an_early_observation_can_break_a_window_and_never_acts() {
    let mut policy = Policy::new(json!({}));
    policy.observe_repeatedly(3, &HOT);
    let repeated = policy.after(3, &HOT, |_| ());
    assert_eq!((repeated.reason.as_str(), repeated.verdict), ("ScaleOutRecommended", Verdict::Advise(4)));
    assert_eq!(policy.after(3, &[100; 3], |_| ()).reason, "WindowInterrupted");
    policy.parameters = json!({"maxReplicas": 9});
    assert_eq!(policy.after(3, &HOT, |_| ()).reason, "PolicyChanged");
    assert_eq!(policy.after(-60, &HOT, |_| ()).reason, "InvalidObservation");
}

#[test]
fn a_gap_a_restarted_member_or_an_interruption_starts_the_window_again() {
    type Change = fn(&mut Input);
    let breaks: [(i64, Change); 3] = [
        (46, |_| ()),
        (15, |input| input.samples[0].identity = Some("restarted".into())),
        (15, |input| input.interrupted = true),
    ];
    for (seconds, change) in breaks {
        let mut policy = Policy::new(json!({}));
        policy.observe_repeatedly(2, &HOT);
        assert_eq!(policy.after(seconds, &HOT, change).reason, "StabilizingOut");
    }
}

#[test]
fn two_additions_that_take_no_load_stop_growth_until_load_moves() {
    let mut policy = Policy::new(json!({"scaleOutCooldownSeconds": 30}));
    policy.observe_repeatedly(3, &[900, 10, 10]);
    policy.act(3, 4, false);
    assert_eq!(
        policy.observe_repeatedly(11, &[900, 10, 10, 10]),
        "ObservingRedistribution*8 StabilizingOut*2 ScaleOutRecommended*1"
    );
    policy.act(4, 5, false);
    assert_eq!(policy.observe_repeatedly(8, &[900, 10, 10, 10, 10]), "ObservingRedistribution*8");
    assert!(policy.observe(&[900, 10, 10, 10, 10]).save, "a strike must outlive the operator");
    assert_eq!(policy.observe_repeatedly(30, &[900, 10, 10, 10, 10]), "LoadNotRedistributed*30");
    assert_eq!(
        policy.observe_repeatedly(11, &[900, 10, 10, 10, 90]),
        "LoadNotRedistributed*8 StabilizingOut*2 ScaleOutRecommended*1"
    );
}

#[test]
fn a_review_is_dropped_when_an_incumbent_goes() {
    let mut policy = Policy::new(json!({}));
    policy.observe_repeatedly(3, &HOT);
    policy.act(3, 4, false);
    assert_eq!(policy.observe(&[250, 100, 100, 10]).reason, "ObservingRedistribution");
    assert_eq!(
        policy.after(15, &[250, 100, 100, 10], |input| input.samples[0].identity = Some("new".into())).reason,
        "StabilizingOut"
    );
}

#[test]
fn a_removal_needs_a_survivor_that_can_take_the_whole_load() {
    let verdict = |cpu: [u64; 4], change: fn(&mut Input)| {
        let mut policy = Policy::new(json!({"cpuLowMillicores": 150}));
        policy.observe_repeatedly(40, &cpu);
        policy.after(15, &cpu, change).verdict
    };
    let as_deployment: fn(&mut Input) = |input| input.samples.iter_mut().for_each(|sample| sample.ordinal = None);
    assert_eq!(verdict([140, 140, 10, 59], |_| ()), Verdict::Target(3));
    assert_eq!(verdict([140, 140, 10, 60], |_| ()), Verdict::Uncertain(3));
    assert_eq!(verdict([140, 140, 10, 59], as_deployment), Verdict::Uncertain(3));
    assert_eq!(
        verdict(QUIET, |input| input.samples[3].runtime.as_mut().unwrap().memory_mib = 640),
        Verdict::Uncertain(3)
    );
    assert_eq!(verdict(QUIET, |input| input.samples[0].controlled = false), Verdict::Uncertain(3));
}
