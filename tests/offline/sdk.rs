//! Tests the SDK's helpers, natively and in a component.

use std::fs;

use celld_sdk::{
    capacity::{CapacityPolicy, Decision, Verdict},
    jiff::SignedDuration,
    testing,
};
use celld_testbed::{guests, repository};
use serde_json::{Value, json};

use crate::{
    simulate::{RISING, actions, simulate},
    support::{Folder, items, text},
};

fn simulate_wrapper(settings: Value, trace: &str) -> Value {
    let folder = Folder::new();
    folder.write("wrapper.wasm", guests::WRAPPER);
    folder.configure(
        &json!({"plugins": {"w": {"file": "wrapper.wasm", "settings": settings}}, "bindings": [{"capacity": "w"}]}),
    );
    simulate(&folder, trace, "--config config.yaml -o json").ends(0, &[]).json()
}

#[test]
fn a_policy_with_its_own_state_scales_as_the_builtin_does() {
    let alone = actions(&simulate(&Folder::new(), RISING, "-o json").json());
    assert_eq!(alone, [(90, 4)]);
    for style in ["remembering", "newDecision", "fields"] {
        let report = simulate_wrapper(json!({"style": style}), RISING);
        assert_eq!((actions(&report), text(&report["actions"][0]["message"])), (alone.clone(), "call 7"), "{style}");
    }
}

#[test]
fn the_builtin_keeps_its_state_through_a_call_that_skips_it() {
    // The skipped call costs one sample. With its state lost, the built-in would need three more.
    assert_eq!(actions(&simulate_wrapper(json!({"style": "skipping"}), RISING)), [(105, 4)]);
}

#[test]
fn a_decision_with_no_state_forgets_the_builtins_too() {
    #[derive(serde::Deserialize)]
    struct Own(bool);
    impl CapacityPolicy for Own {
        fn decide(&self, input: &celld_sdk::capacity::Input) -> celld_sdk::Result<Decision> {
            let decision = Decision::new(celld_capacity::Builtin::default().decide(input)?.verdict, "Own", "");
            if self.0 { decision.remembering("mine/1", &1) } else { Ok(decision) }
        }
    }
    let mut input = testing::capacity_input(testing::fleet(json!({"capacity": {}})), &[100]);
    input.state = testing::decide(&Own(true), &input).unwrap().state;
    assert!(input.state::<Value>(celld_capacity::STATE_FORMAT).is_some());
    assert_eq!(testing::decide(&Own(false), &input).unwrap().state, None);
}

#[test]
fn both_states_reach_the_next_call_in_a_native_test() {
    let mut input = testing::capacity_input(testing::fleet(json!({"capacity": {}})), &[100]);
    let usual = celld_capacity::Builtin::default().decide(&input).unwrap();
    input.state = usual.remembering("mine/1", &1).unwrap().remembering("mine/1", &2).unwrap().state;
    assert_eq!(input.state::<u32>("mine/1"), Some(2));
    assert!(input.state::<Value>(celld_capacity::STATE_FORMAT).unwrap()["last_counted"].is_number());
    assert_eq!(input.state::<u32>("mine/2"), None);

    // A single state is stored as it always was.
    let single = Decision::new(Verdict::Hold, "A", "").remembering("mine/1", &2).unwrap().state.unwrap();
    assert_eq!((single.format.as_str(), single.data.as_str()), ("mine/1", "2"));
}

#[test]
fn the_simulation_follows_wake_at_but_no_sooner_than_five_seconds() {
    for (after, expected) in [(7, [0, 7, 14]), (1, [0, 5, 10]), (100, [0, 15, 30])] {
        let report = simulate_wrapper(json!({"wakeAfterSeconds": after}), "seconds,cpu_millicores\n0,300\n60,300\n");
        let seconds: Vec<_> = items(&report["steps"]).iter().map(|step| &step["seconds"]).collect();
        assert_eq!(seconds[..3], expected);
        assert_eq!(report["replicaHours"], 3.0 / 60.0);
    }
}

#[test]
fn the_builders_set_save_and_the_earliest_wake() {
    let input = testing::capacity_input(testing::fleet(json!({})), &[100]);
    let after = |seconds| input.time() + SignedDuration::from_secs(seconds);
    let decision = Decision::new(Verdict::Hold, "A", "").saved().wake_at(after(20)).wake_at(after(30));
    assert_eq!((decision.save, decision.wake_at), (true, Some(testing::NOW + 20_000)));
}

#[test]
fn a_total_is_unknown_unless_every_member_reports() {
    let mut input = testing::capacity_input(testing::fleet(json!({})), &[100, 100]);
    let sockets = |input: &celld_sdk::capacity::Input| input.total(|figures| figures.node_load.host_websockets);
    assert_eq!(sockets(&input), None);
    testing::set_figures(&mut input, &json!({"node_load": {"host_websockets": 4, "cgroup_current_bytes": null}}));
    assert_eq!(sockets(&input), Some(8));
    input.applied = 3;
    assert_eq!(sockets(&input), None);
    input.applied = 2;
    input.samples[1].runtime = Err("silent".to_owned());
    assert_eq!(sockets(&input), None);
}

#[test]
fn every_role_reads_its_further_facts_in_the_same_way() {
    let fleet = testing::fleet(json!({}));
    let later = || r#"{"later": 1}"#.to_owned();
    let mut capacity = testing::capacity_input(fleet.clone(), &[]);
    let mut healing = testing::healing_input(fleet.clone());
    let mut validation = testing::validation_input(&fleet);
    let mut render = testing::render_input(fleet);
    [capacity.extra, healing.extra_json, validation.extra, render.extra_json] = [later(), later(), later(), later()];
    for extra in [capacity.read_extra::<Value>(), healing.read_extra(), validation.read_extra(), render.read_extra()] {
        assert_eq!(extra.unwrap(), json!({"later": 1}));
    }
    assert!(render.read_extra::<u32>().unwrap_err().to_string().starts_with("cannot read `extra`"));
}

#[test]
fn each_figure_of_the_sdk_is_in_the_manual_and_can_be_simulated() {
    let manual = fs::read_to_string(repository().join("docs/reference/state.md")).unwrap();
    let empty = format!("{:#?}", celld_sdk::capacity::Figures::default());
    let names: Vec<_> = empty.lines().filter_map(|line| line.trim().strip_suffix(": None,")).collect();
    assert_eq!(names.len(), 29);
    // The message is cut at 800 bytes, so each run has some of the figures.
    for names in names.chunks(8) {
        let values = vec!["3000000"; names.len()].join(",");
        let trace = format!("seconds,cpu_millicores,{}\n0,300,{values}\n1,300,{values}\n", names.join(","));
        let report = simulate_wrapper(json!({"showFigures": true}), &trace);
        let mut input = testing::capacity_input(testing::fleet(json!({})), &[100]);
        let runtime = input.samples[0].runtime.as_mut().unwrap();
        runtime.state = text(&report["actions"][0]["message"]).to_owned();
        let figures = format!("{:?}", runtime.figures().unwrap());
        for name in names {
            let is_shared = !["fd_limit", "placement_weight", "bucket_format"].contains(name);
            let expected = format!(" {name}: Some({})", if is_shared { 1_000_000 } else { 3_000_000 });
            assert!(figures.contains(&expected), "{expected} is not in {figures}");
            assert!(manual.contains(&format!("`{name}`")), "{name} is not in the manual");
        }
    }
}

#[test]
fn a_column_can_name_a_figure_by_its_path() {
    let header = "seconds,node_load.host_websockets,state.allocator.resident_bytes,state.node_load.later,Pressured";
    let report =
        simulate_wrapper(json!({"showFigures": true}), &format!("{header}\n0,1.2 K,3 KiB,7,yes\n1,0,0,0,no\n"));
    let state: Value = serde_json::from_str(text(&report["actions"][0]["message"])).unwrap();
    let load = &state["node_load"];
    assert_eq!([&load["host_websockets"], &state["allocator"]["resident_bytes"], &load["later"]], [400, 1024, 3]);
    assert_eq!((&load["pressured"], load.get("open_fds")), (&json!(true), None));
}
