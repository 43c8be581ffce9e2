//! Tests how `simulate` reads a trace from a file.

use std::fs;

use celld_testbed::repository;
use serde_json::{Value, json};

use crate::{
    simulate::{RISING, actions, simulate},
    support::{Folder, Run, assert_has},
};

fn fixture(name: &str) -> String {
    fs::read_to_string(repository().join("tests/fixtures/traces").join(name)).unwrap()
}

fn run(trace: &str, flags: &str) -> Run {
    simulate(&Folder::new(), trace, &format!("-o json {flags}"))
}

#[test]
fn exports_read_like_the_clean_trace() {
    let folder = Folder::new();
    let clean = simulate(&folder, RISING, "-o json").json();
    for export in [
        "\u{feff}sep=;\r\nLoad \"test;;\r\n\r\nSeconds;CPU (millicores);Memory MiB;\r\n0;300;600;\r\n;;;\r\n60;750,5;1.200;\r\n600;750,5;1 200;\r\n",
        "\"Time\",\"cpu_millicores\",\"memory_mib\"\n2030-01-01 00:00:00,300,600\n2030-01-01 00:01:00,750.5,\"1,200\"\n2030-01-01T01:10:00+01:00,750.5,1.2e3\n",
        "Time\tCPU_MILLICORES\tmemory_mib\n1893456000000\t300\t600\n1893456060000\t750.5\t1200\n1893456600000\t750.5\t1200",
        "time,cpu_millicores,memory_mib\n10 min,750.5,1200\n0,300,600\n60s,750.5,1200",
        "Time,last 10 minutes\ntime,cpu_millicores,memory_mib\n1893456600000000000,750.5,1200\n1893456000000000000,300,600\n1893456060000000000,750.5,1200",
        "timestamp,cpu_millicores,memory_mib\n1893456000000000,0.3 cores,600Mi\n1893456060000000,750.5m,\n1893456060000000,,1.2 K\n1893456600000000,750500u,1228800 KiB",
    ] {
        assert_eq!(simulate(&folder, export, "-o json").json(), clean, "{export}");
    }
}

#[test]
fn an_empty_column_is_left_out_and_gaps_and_guesses_are_told() {
    let run = simulate(&Folder::new(), "seconds,cpu_millicores,memory_mib\n0,750,\n60,750,\n", "-o json");
    assert_eq!(actions(&run.ends(0, &["are empty, and are not used: memory_mib"]).json()), [(30, 4)]);
    simulate(&Folder::new(), "seconds,cpu_millicores\n0,\"900,125\"\n60,\n", "")
        .ends(0, &["have gaps", "a thousands separator"]);
}

#[test]
fn a_bad_trace_is_named_with_its_row_and_cause() {
    for (trace, expected) in [
        ("seconds,cpu\n0,1\n9,1", "there is no column cpu_millicores; the columns are seconds, cpu. Name one"),
        (
            "seconds,cpu_millicores\n0,1\n\n9,1.2 MiB",
            "row 4: cpu_millicores is \"1.2 MiB\", whose unit is not known; use one of cores",
        ),
        (
            "seconds;cpu_millicores\n0;1.200\n9;5",
            "row 2: cpu_millicores is \"1.200\", which could be a decimal or a number of thousands",
        ),
        ("seconds,cpu_millicores\n0,1,5\n9,1", "row 2: it has 3 cells"),
        (
            "seconds,cpu_millicores\n9,1\n0,1\n9,2",
            "row 4: cpu_millicores is \"2\", and an earlier row has another value",
        ),
        ("seconds,cpu_millicores\n0,lots\n9,1", "row 2: cpu_millicores is \"lots\", which is not a number"),
        (
            "time,cpu_millicores\n0,1\n2030-01-01 00:00:00,1",
            "row 3: the time is \"2030-01-01 00:00:00\", which has another form",
        ),
        ("when,cpu_millicores\n0,1\n9,1", "no header names a time column"),
        ("seconds,cpu_millicores,CPU (millicores)\n0,1,1\n9,1,1", "two columns hold cpu_millicores"),
        ("seconds,cpu_millicores\n0,300", "fewer than two rows"),
        ("seconds,cpu_millicores\n0,0.3\n9,1.1", "looks like cores and not millicores"),
        ("seconds,cpu_millicores\n0,3e8\n9,1e9", "looks like nanocores"),
        ("seconds,cpu_millicores,memory_mib\n0,300,1.5\n9,300,2 GiB", "looks like GiB and not MiB"),
        ("seconds,cpu_millicores,memory_mib\n0,300,614400\n9,300,600", "looks like KiB"),
        ("{\"kind\": \"List\"}", "it is JSON, but not a reply of /api/v1/query_range"),
        ("{\"status\": \"success\", \"warnings\": [\"a store is down\"]}", "its answer is partial: a store is down"),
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

#[test]
fn each_export_gives_the_result_of_its_plain_trace() {
    let with_memory = "seconds,cpu_millicores,memory_mib\n0,300,950\n900,750,1105.92\n1800,1100,1239.04\n";
    let own_names = "--column CPU_used=cpu:cores --column ram_used=memory";
    for (name, flags, plain) in [
        ("grafana-units.csv", "", format!("{with_memory}3600,150,600")),
        ("own-column-names.csv", own_names, with_memory.to_owned()),
        ("newest-first.csv", "", "seconds,cpu_millicores\n0,300\n900,750\n1800,1100\n3600,150".to_owned()),
        ("prometheus.json", "", "seconds,cpu_millicores\n0,300\n900.5,750\n1800,1100".to_owned()),
        (
            "memory-in-bytes.csv",
            "--column memory_mib=memory_mib:bytes",
            "seconds,cpu_millicores,memory_mib\n0,300,600\n900,300,600\n3600,150,600".to_owned(),
        ),
    ] {
        assert_eq!(run(&fixture(name), flags).ends(0, &[]).json(), run(&plain, "").json(), "{name}");
    }
}

#[test]
fn series_with_times_of_their_own_act_like_shared_rows() {
    let joined = run(&fixture("joined-gaps.csv"), "").ends(0, &["are sampled at different times"]).json();
    let shared =
        run(&format!("seconds,cpu_millicores,memory_mib\n0,1100,600\n{},1100,600", joined["seconds"]), "").json();
    assert_eq!((actions(&joined).len(), &joined), (3, &shared));

    // A sample that one of the series lacks is still a gap.
    let with_gap = fixture("joined-gaps.csv").replace("12:02:00,1100,", "12:02:00,,");
    let report = run(&with_gap, "").ends(0, &["have gaps"]).json();
    assert_eq!(report["steps"][8]["reason"], "IncompleteMetrics");
}

#[test]
fn an_export_that_cannot_be_read_is_refused_with_its_true_cause() {
    let newest_first: Vec<_> = fixture("clock-change.csv").lines().skip(1).map(str::to_owned).collect();
    let newest_first =
        newest_first.into_iter().rev().fold("time,cpu_millicores".to_owned(), |all, row| all + "\n" + &row);
    for (trace, flags, expected) in [
        (
            fixture("memory-in-bytes.csv"),
            "",
            "looks like bytes and not MiB; name the unit, as in --column 'memory_mib=memory:bytes'",
        ),
        (
            fixture("clock-change.csv"),
            "",
            "row 5: the time is \"2030-10-27 02:00:00\", which looks like a clock change",
        ),
        (newest_first, "", "looks like a clock change"),
        (
            fixture("series-as-rows.csv").replacen("cpu_millicores", "memory", 1),
            "--column Value=cpu",
            "the series in rows",
        ),
        (
            ["02:30", "02:45", "02:05", "02:20"]
                .iter()
                .fold("time,cpu_millicores".to_owned(), |all, time| format!("{all}\n2030-10-27 {time},300")),
            "",
            "looks like a clock change",
        ),
        (fixture("series-as-rows.csv"), "", "it has the series in rows"),
        (fixture("own-column-names.csv"), "", "the columns are Time, CPU used, RAM used. Name one and its unit"),
        (fixture("own-column-names.csv"), "--column CPU_used=cpu", "looks like cores"),
        (fixture("own-column-names.csv"), "--column CPU=cpu", "there is no such column; name one of Time, CPU used"),
        (fixture("own-column-names.csv"), "--column CPU_used=cpus", "there is no field \"cpus\""),
        (
            fixture("own-column-names.csv"),
            "--column CPU_used=cpu:GiB",
            "\"GiB\" is not a unit of cpu; use one of cores",
        ),
    ] {
        run(&trace, flags).ends(1, &[expected]);
    }
}

#[test]
fn a_stated_unit_is_believed_and_an_absurd_value_is_still_told() {
    let trace = "elapsed,cpu_millicores\n0,3\n2,5\n";
    let run = run(trace, "--column elapsed=time:min --column cpu_millicores=cpu:millicores");
    assert_eq!(run.ends(0, &["is 5 millicores, which is unlikely"]).json()["seconds"], 120);
}

#[test]
fn a_saved_reply_may_have_a_sum_and_gaps_but_not_a_series_for_each_pod() {
    let reply =
        |series: &[Value]| json!({"status": "success", "data": {"resultType": "matrix", "result": series}}).to_string();
    let values = [0, 60, 120, 600, 660].map(|seconds| json!([1_896_091_200 + seconds, "0.3"]));
    let sum = json!({"metric": {}, "values": values});
    let report = run(&reply(std::slice::from_ref(&sum)), "--column value=cpu:cores").ends(0, &["have gaps"]).json();
    assert_eq!(
        [&report["steps"][8]["cpuMillicores"], &report["steps"][20]["cpuMillicores"]],
        [&json!(300.0), &Value::Null]
    );
    run(&reply(&[sum.clone(), sum]), "").ends(1, &["add them up in the query"]);
}

#[test]
fn what_a_plugin_cannot_see_and_an_unusual_value_are_told() {
    run("seconds,cpu_millicores\n0,3.5\n60,14.5\n", "")
        .ends(0, &["note: the highest value of cpu_millicores is 14.5, which looks like cores"]);
    run("seconds,cpu_millicores\n0,300000\n60,9\n", "").ends(0, &["looks like microcores"]);
    let folder = Folder::new();
    let plugin = json!({"builtin": "cells-per-member", "settings": {"perMember": 1, "signal": "rate"}, "signals": {"rate": "up"}});
    folder.configure(&json!({"plugins": {"p": plugin}, "bindings": [{"capacity": "p"}]}));
    simulate(&folder, RISING, "--config config.yaml")
        .ends(0, &["no column holds the signal rate", "sees them as 0", "resident_cells"]);
}

#[test]
fn a_gap_in_an_optional_figure_and_one_row_out_of_order_change_nothing() {
    let plain = run("seconds,cpu_millicores\n0,750\n900,750\n1800,750\n3600,750\n", "").json();
    let rows = ["00:00,750,", "00:30,750,", "00:15,750,", "01:00,750,9"].map(|row| format!("2030-01-31 {row}\n"));
    assert_eq!(
        run(&format!("time,cpu_millicores,open_fds\n{}", rows.concat()), "").ends(0, &["have gaps"]).json(),
        plain
    );
}
