//! Tests `celld-operator simulate`.

use serde_json::{Value, json};

use crate::support::{Folder, Run, assert_has, fleet, items, text};

pub const RISING: &str = "seconds,cpu_millicores,memory_mib\n0,300,600\n60,750.5,1200\n600,750.5,1200\n";

pub fn simulate(folder: &Folder, trace: impl AsRef<[u8]>, flags: &str) -> Run {
    folder.write("fleet.json", fleet("fleets", "shop", json!({"capacity": {"mode": "Automatic"}})).to_string());
    folder.write("load.csv", trace);
    folder.run(&format!("simulate -f fleet.json --trace load.csv {flags}"))
}

pub fn actions(report: &Value) -> Vec<(i64, i64)> {
    items(&report["actions"])
        .iter()
        .map(|action| (action["seconds"].as_i64().unwrap(), action["to"].as_i64().unwrap()))
        .collect()
}

#[test]
fn the_loop_is_closed() {
    let report = simulate(&Folder::new(), RISING, "-o json").json();
    let steps = items(&report["steps"]);
    assert_eq!((steps.len(), &steps[0]["seconds"], &steps[40]["seconds"]), (41, &json!(0), &json!(600)));
    // 750.5 is too much for three members and enough for four, so the addition ends the overload.
    assert_eq!(
        steps[3..8].iter().map(|step| text(&step["reason"])).collect::<Vec<_>>(),
        ["WithinThresholds", "StabilizingOut", "StabilizingOut", "ScaleOutRecommended", "WithinThresholds"]
    );
    assert_eq!(
        (actions(&report), &steps[6]["replicas"], &report["overloadedSeconds"]),
        (vec![(90, 4)], &json!(4), &json!(45))
    );
    assert_eq!(report["replicaHours"], f64::from(90 * 3 + 510 * 4) / 3600.0);

    let slow = simulate(&Folder::new(), RISING, "-o json --startup 1m").json();
    assert_eq!((&slow["steps"][9]["reason"], &slow["overloadedSeconds"]), (&json!("PendingCapacity"), &json!(90)));
}

#[test]
fn a_hot_cell_stops_growth_and_a_gap_is_not_zero_load() {
    let report = simulate(
        &Folder::new(),
        "seconds,cpu_millicores,hot_cpu_millicores\n0,30,900\n3000,,900\n3015,0,0\n",
        "-o json",
    )
    .json();
    assert_eq!(actions(&report), [(30, 4), (330, 5)]);
    assert_eq!(
        [&report["steps"][199]["reason"], &report["steps"][200]["reason"]],
        ["LoadNotRedistributed", "IncompleteMetrics"]
    );
}

#[test]
fn removals_need_the_switch_and_a_second_configuration_runs_beside_the_first() {
    let folder = Folder::new();
    let trace = "seconds,cpu_millicores\n0,750\n60,30\n1200,30\n";
    let without = simulate(&folder, trace, "-o json");
    assert_eq!(actions(&without.json()), [(30, 4)]);
    assert_has(&without.err, &["--automatic-scale-in"]);

    folder.configure(&json!({"plugins": {"hundred": {"file": "configurable.wasm", "settings": {"target": 100}}}, "bindings": [{"capacity": "hundred"}]}));
    let both = simulate(&folder, trace, "-o json --automatic-scale-in --compare config.yaml --plot out.svg").json();
    assert_eq!(
        (actions(&both), actions(&both["compare"])),
        (vec![(30, 4), (930, 3)], vec![(0, 4), (300, 5), (600, 6), (900, 7), (1200, 8)])
    );
    assert_eq!(std::fs::read_to_string(folder.path().join("out.svg")).unwrap().matches("<circle").count(), 7);
    assert_has(
        &simulate(&folder, trace, "--config config.yaml").out,
        &["0:05:00", "4 -> 5", "clamped to 10", "REPLICA-HOURS"],
    );
}

#[test]
fn further_columns_feed_state_and_signals() {
    let folder = Folder::new();
    assert_eq!(
        actions(&simulate(&folder, "seconds,cpu_millicores,capacity_waiting\n0,300,2\n60,300,0\n", "-o json").json()),
        [(30, 4)]
    );
    let plugin =
        json!({"file": "configurable.wasm", "settings": {"followSignal": "wanted"}, "signals": {"wanted": "up"}});
    folder.configure(&json!({"plugins": {"follower": plugin}, "bindings": [{"capacity": "follower"}]}));
    let run = simulate(
        &folder,
        "seconds,cpu_millicores,Wanted,note\n0,0,3,a\n45,0,4,b\n60,0,4,c\n",
        "-o json --config config.yaml",
    );
    assert_eq!(actions(&run.json()), [(45, 4)]);
    assert_has(&run.err, &["not used: note"]);
}
