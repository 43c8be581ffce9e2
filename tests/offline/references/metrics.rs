//! Generates the metrics reference from the help texts that the operator serves.

use std::fmt::Write;

use crate::generated::assert_current;

const INTRODUCTION: &str = "# Metrics reference

[Monitor fleets](../monitor.md) shows how to turn these metrics on. The router has
[its own metrics](../rules/router.md#metrics). `make generate` writes this page from the metrics' help texts.
";
const FLEETS: &str = "## Fleets

Only the leader exports these metrics, with the labels `namespace` and `fleet`. The capacity metrics are absent without
a decision, and in the mode `External`. The members' load is read every 15 seconds, and is absent while no member reports it.";
const OPERATOR: &str = "## The operator and its plugins

Every replica exports these metrics.";

#[test]
fn the_metrics_reference_matches_the_help_texts() {
    let served = celld_controller::describe_metrics();
    let comments =
        |prefix: &'static str| served.lines().filter_map(move |line| line.strip_prefix(prefix)?.split_once(' '));
    let mut page = INTRODUCTION.to_owned();
    for (section, is_about_fleets) in [(FLEETS, true), (OPERATOR, false)] {
        write!(page, "\n{section}\n\n| Metric | Type | Meaning |\n|---|---|---|\n").unwrap();
        for ((name, help), (_, kind)) in comments("# HELP ").zip(comments("# TYPE ")) {
            if name.starts_with("celld_fleet_") == is_about_fleets {
                let suffix = if kind == "counter" { "_total" } else { "" };
                writeln!(page, "| `{name}{suffix}` | {kind} | {help} |").unwrap();
            }
        }
    }
    assert!(page.contains("| `celld_fleet_healing_actions_total` | counter |"), "{page}");
    assert_current("docs/reference/metrics.md", &page);
}
