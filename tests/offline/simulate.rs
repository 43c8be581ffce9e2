//! Tests `celld-operator simulate`.

use serde_json::{Value, json};

use crate::support::{Folder, Run, assert_has, fleet, items, text};

const RISING: &str = "seconds,cpu_millicores,memory_mib\n0,300,600\n60,750.5,1200\n600,750.5,1200\n";

fn simulate(folder: &Folder, trace: impl AsRef<[u8]>, flags: &str) -> Run {
    folder.write("fleet.json", fleet("fleets", "shop", json!({"capacity": {"mode": "Automatic"}})).to_string());
    folder.write("load.csv", trace);
    folder.run(&format!("simulate -f fleet.json --trace load.csv {flags}"))
}

fn actions(report: &Value) -> Vec<(i64, i64)> {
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

#[test]
fn exports_read_like_the_clean_trace() {
    let folder = Folder::new();
    let clean = simulate(&folder, RISING, "-o json").json();
    for export in [
        "\u{feff}sep=;\r\nLoad \"test;;\r\n\r\nSeconds;CPU (millicores);Memory MiB;\r\n0;300;600;\r\n;;;\r\n60;750,5;1.200;\r\n600;750,5;1 200;\r\n",
        "\"Time\",\"cpu_millicores\",\"memory_mib\"\n2030-01-01 00:00:00,300,600\n2030-01-01 00:01:00,750.5,\"1,200\"\n2030-01-01T01:10:00+01:00,750.5,1.2e3\n",
        "Time\tCPU_MILLICORES\tmemory_mib\n1893456000000\t300\t600\n1893456060000\t750.5\t1200\n1893456600000\t750.5\t1200",
    ] {
        assert_eq!(simulate(&folder, export, "-o json").json(), clean, "{export}");
    }
}

#[test]
fn an_empty_column_is_left_out_and_gaps_and_guesses_are_told() {
    let run = simulate(&Folder::new(), "seconds,cpu_millicores,memory_mib\n0,750,\n60,750,\n", "-o json");
    assert_eq!(actions(&run.ends(0, &["are empty, and are not used: memory_mib"]).json()), [(30, 4)]);
    simulate(&Folder::new(), "seconds,cpu_millicores\n0,\"900,125\"\n60,\n", "")
        .ends(0, &["have gaps", "setting off thousands"]);
}

#[test]
fn a_bad_trace_is_named_with_its_row_and_cause() {
    for (trace, expected) in [
        ("seconds,cpu\n0,1\n9,1", "no row names the column cpu_millicores"),
        ("seconds,cpu_millicores\n0,1\n\n9,1.2 K", "row 4: cpu_millicores is \"1.2 K\", which is not a number"),
        (
            "seconds;cpu_millicores\n0;1.200\n9;5",
            "row 2: cpu_millicores is \"1.200\", which could be a decimal or a number of thousands",
        ),
        ("seconds,cpu_millicores\n0,1,5\n9,1", "row 2: it has 3 cells"),
        ("seconds,cpu_millicores\n9,1\n0,1", "row 3: the time is \"0\", which is not after the row before"),
        ("time,cpu_millicores\n01/02/2030 10:00,1\n9,1", "either way round"),
        (
            "time,cpu_millicores\n46083.25,1\n46083.5,1",
            "row 2: the time is \"46083.25\", which could be a spreadsheet's",
        ),
        ("seconds,cpu_millicores\n0,1\n99999999,1", "limit of 366 days"),
    ] {
        let run = simulate(&Folder::new(), trace, "");
        assert_eq!(run.code, 1, "{trace}");
        assert_has(&run.err, &[expected]);
    }
}
